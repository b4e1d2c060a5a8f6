"""The `comparisons` row of the analyses table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

from app.analysis import Analysis, Plan
from app.comparisons.policies import explain, load_policies
from app.comparisons.schemas import ComparisonsRequest, ComparisonsResult
from app.data.source import Source
from app.data.stored_fields import MODELS
from app.options import settings_of
from estimators.analyses.compare.candidates import PolicyError
from estimators.analyses.compare.criteria import Criteria
from estimators.analyses.compare.task import make_task
from estimators.core.catalogue import CATALOGUE
from estimators.runner import Runner


def plan(request: ComparisonsRequest, source: Source, seed: int) -> Plan:
    settings = settings_of(request)
    criteria = Criteria(**{field.name: getattr(request, field.name) for field in fields(Criteria)})
    with _explaining(source):
        logs = load_policies(source, request.data, request.policies, *_columns(request))
        task = make_task(logs, request.estimator, settings, criteria)
    if task.resampling_seconds:
        request.check_resampled(task.n_statistics)

    def run(runner: Runner) -> ComparisonsResult:
        with _explaining(source):
            return ComparisonsResult(**vars(task.run(seed, runner)))

    return Plan(run, task.seconds)


def _columns(request: ComparisonsRequest) -> tuple[set[str], tuple[str, ...]]:
    """What the named estimators need, and what those left to the service could use."""
    names = [*filter(None, [request.estimator]), *(request.scored_estimators or ())]
    needs = {field for name in names for field in CATALOGUE[name].needs}
    if request.fit and request.fit.pscore:
        needs.add("state")
    scores_all = request.true_values is not None and request.scored_estimators is None
    return needs, MODELS if request.estimator is None or scores_all else ()


@contextmanager
def _explaining(source: Source) -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        raise explain(source, error) from None


COMPARISONS = Analysis(
    "comparisons",
    "compare",
    "Which of these policies is best, and does it beat the one that made the log?",
    ComparisonsRequest,
    ComparisonsResult,
    plan,
)
