"""From a request's bytes to its result. Routes, jobs and the command all come this way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from app.analysis import Analysis, AnalysisRequest, AnalysisResult, Plan
from app.body import parse_body
from app.data.source import Source
from app.datasets.dataset import Dataset
from app.refusals import refusal
from estimators.analyses.value import seed_or_drawn
from estimators.errors import DataError
from estimators.runner import Runner


@dataclass(frozen=True)
class Prepared:
    """A request that has passed every check, with its seed fixed."""

    request: AnalysisRequest
    seed: int
    source: Source
    plan: Plan

    @property
    def dataset(self) -> Dataset | None:
        return self.source.dataset

    @property
    def seconds(self) -> float:
        return self.plan.seconds

    @property
    def settings(self) -> dict[str, Any]:
        """What reproduces the result: the request without its arrays, and the seed."""
        settings = self.request.model_dump(mode="json", exclude={"previous"})
        for part in {"data", "policies"} & settings.keys():
            settings |= self.request.model_dump(mode="json", include={part}, exclude_unset=True)
        return settings | {"random_state": self.seed}

    def run(self, runner: Runner) -> AnalysisResult:
        try:
            result = self.plan.run(runner)
        except DataError as error:
            raise self.source.explain(error) from None
        result.notes = list(dict.fromkeys([*self.source.notes, *result.notes]))
        return result


def prepare(
    analysis: Analysis[Any],
    body: bytes,
    media_type: str,
    open_dataset: Callable[[str], Dataset],
    seed: int | None = None,
) -> Prepared:
    """Parse and check a request. Its own `random_state` wins over `seed`; else one is drawn."""
    return prepare_document(analysis, parse_body(body, media_type), open_dataset, seed)


def prepare_document(
    analysis: Analysis[Any],
    document: Any,
    open_dataset: Callable[[str], Dataset],
    seed: int | None = None,
) -> Prepared:
    try:
        request = analysis.request.model_validate(document)
    except ValidationError as error:
        raise refusal(analysis.request, error.errors(include_url=False)) from None
    if request.random_state is not None:
        seed = request.random_state
    seed = seed_or_drawn(seed)
    source = Source(None if request.dataset_id is None else open_dataset(request.dataset_id))
    try:
        return Prepared(request, seed, source, analysis.plan(request, source, seed))
    except DataError as error:
        raise source.explain(error) from None
