"""The `distributions` row of the analyses table."""

from typing import Any

from app.analysis import Analysis, Plan
from app.data.logs import load_log
from app.data.source import Source
from app.distributions.schemas import DistributionsRequest, DistributionsResult, ReturnModel
from app.options import settings_of
from estimators.analyses.distribution.catalogue import CDF_ESTIMATORS
from estimators.core.catalogue import MODEL_FIELD
from estimators.data.log import Log
from estimators.data.validation import STATES


def _log(request: DistributionsRequest, source: Source) -> Log:
    """The log, with the stored states, or else Q̂, only if an estimator can use them."""
    rows = [CDF_ESTIMATORS[name] for name in request.estimators or CDF_ESTIMATORS]
    direct = "cdf_dm" in (request.estimators or ())
    needs_states = direct or request.return_model or (request.fit and request.fit.pscore)
    has_states = source.named(request.data, STATES).keys() & STATES
    optional = ["state" if has_states else MODEL_FIELD] if any(row.model for row in rows) else []
    return load_log(source, request.data, ("state",) if needs_states else (), optional)


def _table(model: ReturnModel, source: Source) -> dict[str, Any]:
    readers = {"state": "labels", "action": "labels", "value": "numbers", "probability": "numbers"}
    return {
        name: source.read(f"return_model.{name}", value, readers[name])
        for name, value in model
        if value is not None
    }


def plan(request: DistributionsRequest, source: Source, seed: int) -> Plan:
    from estimators.analyses.distribution.task import make_task  # Loads SciPy.

    task = make_task(
        _log(request, source),
        request.estimators,
        settings_of(request),
        request.levels,
        _table(request.return_model, source) if request.return_model else None,
        request.max_cdf_rows,
    )
    if task.resampling_seconds:
        request.check_resampled(task.n_statistics)
    return Plan(lambda runner: DistributionsResult(**vars(task.run(seed, runner))), task.seconds)


DISTRIBUTIONS = Analysis(
    "distributions",
    "distribution",
    "How is its return spread, and how bad is the tail?",
    DistributionsRequest,
    DistributionsResult,
    plan,
)
