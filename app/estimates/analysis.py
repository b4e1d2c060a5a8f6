"""The `estimates` row of the analyses table."""

from collections.abc import Sequence

from app.analysis import Analysis, Plan
from app.data.logs import load_log
from app.data.schemas import Data
from app.data.source import Source
from app.data.stored_fields import MODELS
from app.estimates.schemas import EstimatesRequest, EstimatesResult
from app.options import settings_of
from estimators.analyses.settings import Settings
from estimators.analyses.value import make_task
from estimators.core.catalogue import CATALOGUE
from estimators.data.log import Log


def log_for(source: Source, data: Data, names: Sequence[str] | None, settings: Settings) -> Log:
    """The log, with the stored columns that these estimators read."""
    needs = {field for name in names or () for field in CATALOGUE[name].needs}
    if settings.fit.pscore:
        needs.add("state")
    return load_log(source, data, needs, optional=() if names else MODELS)


def plan(request: EstimatesRequest, source: Source, seed: int) -> Plan:
    settings = settings_of(request)
    log = log_for(source, request.data, request.estimators, settings)
    task = make_task(log, request.estimators, settings)
    if task.resampling_seconds:
        request.check_resampled(len(task.estimators))
    return Plan(lambda runner: EstimatesResult(**vars(task.run(seed, runner))), task.seconds)


ESTIMATES = Analysis(
    "estimates", "estimate", "What is this policy worth?", EstimatesRequest, EstimatesResult, plan
)
