"""The `state-values` row of the analyses table."""

from dataclasses import replace

from app.analysis import Analysis, Plan
from app.data.logs import load_log
from app.data.source import Source
from app.errors import ServiceError
from app.options import settings_of
from app.state_values.schemas import StateValuesRequest, StateValuesResult
from estimators.analyses.state_values.task import make_task

# A result this long still fits in a request, to come back as `previous`.
MAX_TABLE_ROWS = 500_000


def check_table_size(n_rows: int) -> None:
    if n_rows > MAX_TABLE_ROWS:
        detail = (
            f"The table would have {n_rows:,} rows, and may have {MAX_TABLE_ROWS:,}. A state must"
            " recur to be learned from: merge similar states, and leave ids and times out of them."
        )
        raise ServiceError(413, "too_large", detail, field="state")


def plan(request: StateValuesRequest, source: Source, seed: int) -> Plan:
    log = load_log(source, request.data, {"state"})
    previous = request.previous.checkpoint if request.previous else None
    settings = settings_of(request)
    if settings.ci == "bootstrap":
        settings = replace(settings, ci="score")
        source.notes.append(
            "The intervals are score intervals: a bootstrap has no width where a state's few"
            " returns agree, and cannot be carried from batch to batch."
        )
    task = make_task(log, request.visit, settings, previous)
    check_table_size(task.n_rows)
    if log.action is None or log.continuous:
        source.notes.append(
            "Only states are valued: the value of an action needs discrete actions."
        )
    return Plan(
        lambda runner: StateValuesResult(random_state=seed, **vars(task.run(runner))), task.seconds
    )


STATE_VALUES = Analysis(
    "state-values",
    "state-values",
    "What is each state, and each action in it, worth?",
    StateValuesRequest,
    StateValuesResult,
    plan,
)
