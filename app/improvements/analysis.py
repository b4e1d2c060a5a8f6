"""The `improvements` row of the analyses table."""

from app.analysis import Analysis, Plan
from app.data.logs import load_log
from app.data.schemas import LoggedFields
from app.data.source import Source
from app.improvements.schemas import ImprovementsRequest, ImprovementsResult
from app.options import settings_of
from app.state_values.analysis import check_table_size
from estimators.analyses.improve.task import make_task


def plan(request: ImprovementsRequest, source: Source, seed: int) -> Plan:
    # A log that was written for another analysis may name a target, which plays no part here.
    given = request.data.model_fields_set & LoggedFields.model_fields.keys()
    data = LoggedFields.model_construct(**{name: getattr(request.data, name) for name in given})
    log = load_log(source, data, {"state"})
    task = make_task(log, request.estimator, request.holdout, settings_of(request), seed)
    check_table_size(len(task.states.labels))
    return Plan(lambda runner: ImprovementsResult(**vars(task.run(runner))), task.seconds)


IMPROVEMENTS = Analysis(
    "improvements",
    "improve",
    "Which greedy policy does the log suggest?",
    ImprovementsRequest,
    ImprovementsResult,
    plan,
)
