"""From a request's bytes to its result. Routes, jobs and the command all come this way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from app.analysis import Analysis, AnalysisRequest, AnalysisResult
from app.body import parse_body
from app.data.limits import MAX_RESAMPLED_VALUES
from app.data.source import Source
from app.datasets.dataset import Dataset
from app.errors import ServiceError
from app.origin import ORIGIN, check_dataset_is_read, check_rows_agree, origin_of
from app.refusals import refusal
from estimators import RESAMPLES, Task, seed_or_drawn
from estimators.errors import DataError
from estimators.runner import Runner


@dataclass(frozen=True)
class Prepared:
    """A request that has passed every check, with its seed fixed."""

    request: AnalysisRequest
    seed: int
    source: Source
    task: Task[Any]
    result: type[AnalysisResult]

    @property
    def dataset(self) -> Dataset | None:
        return self.source.whole

    @property
    def seconds(self) -> float:
        return self.task.cost.seconds

    @property
    def settings(self) -> dict[str, Any]:
        """What reproduces the result: the request without its arrays, and the seed."""
        settings = self.request.model_dump(mode="json", exclude={"previous"})
        for part in filter(settings.get, ("data", "policies", "metrics")):
            settings |= self.request.model_dump(mode="json", include={part}, exclude_unset=True)
        settings[ORIGIN] = origin_of(self.request, self.source)
        return settings | {name: value for name, value in self._fixed.items() if value is not None}

    @property
    def _fixed(self) -> dict[str, Any]:
        """What the request may have left open. A name may lead to another dataset tomorrow."""
        return {"random_state": self.seed, "dataset_id": self.dataset and self.dataset.id}

    def run(self, runner: Runner) -> AnalysisResult:
        try:
            result = self._fixed | vars(self.task.run(runner))
        except DataError as error:
            raise self.source.explain(error) from None
        return self.result(**result, notes=list(dict.fromkeys(self.source.notes)))


def prepare(
    analysis: Analysis[Any],
    body: bytes,
    media_type: str,
    open_dataset: Callable[[str], Dataset],
    seed: int | None = None,
    open_table: Callable[[str], Dataset] | None = None,
) -> Prepared:
    """Parse and check a request. Its own `random_state` wins over `seed`; else one is drawn."""
    return prepare_document(analysis, parse_body(body, media_type), open_dataset, seed, open_table)


def prepare_document(
    analysis: Analysis[Any],
    document: Any,
    open_dataset: Callable[[str], Dataset],
    seed: int | None = None,
    open_table: Callable[[str], Dataset] | None = None,
) -> Prepared:
    try:
        request = analysis.request.model_validate(document)
    except ValidationError as error:
        raise refusal(analysis.request, error.errors(include_url=False)) from None
    if request.random_state is not None:
        seed = request.random_state
    seed = seed_or_drawn(seed)
    dataset = None if request.dataset_id is None else open_dataset(request.dataset_id)
    if request.where and dataset is None:
        detail = "where: chooses among the rows of a stored dataset, so it needs dataset_id."
        raise ServiceError(422, "invalid_request", detail, field="where")
    source = Source(dataset, request.where, open_table or open_dataset)
    check_rows_agree(request, source)
    try:
        task = analysis.plan(request, source, seed)
    except DataError as error:
        raise source.explain(error) from None
    check_dataset_is_read(source)
    _check_replicates(task.cost.replicates, request.n_bootstrap_samples or RESAMPLES)
    return Prepared(request, seed, source, task, analysis.result)


def _check_replicates(replicates: int, n_resamples: int) -> None:
    if replicates > MAX_RESAMPLED_VALUES:
        n_statistics = replicates // n_resamples
        detail = (
            f"With {n_statistics:,} statistics to resample, n_bootstrap_samples may be at most"
            f" {MAX_RESAMPLED_VALUES // n_statistics:,}."
        )
        raise ServiceError(413, "too_large", detail, field="n_bootstrap_samples")
