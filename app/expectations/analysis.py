"""The `expectations` row of the analyses table."""

from app.analysis import Analysis, Plan
from app.data.source import Source
from app.expectations.schemas import Draws, ExpectationsRequest, ExpectationsResult
from app.options import settings_of
from estimators.analyses.expectation.draws import make_draws
from estimators.analyses.expectation.task import N_STATISTICS, Task

# Where both forms are stored, the logarithm is used: it cannot have been rounded to 0.
_DENSITIES = (
    ("log_target_density", "target_density"),
    ("log_proposal_density", "proposal_density"),
)


def _stored_fields(source: Source, data: Draws) -> list[str]:
    fields = ["value"]
    for forms in _DENSITIES:
        if all(getattr(data, name) is None for name in forms):
            fields += [n for n in forms if n not in data.model_fields_set and source.has(n)][:1]
    return fields


def plan(request: ExpectationsRequest, source: Source, seed: int) -> Plan:
    draws = make_draws(**source.fields(request.data, _stored_fields(source, request.data)))
    task = Task(draws, settings_of(request))
    if task.resampling_seconds:
        request.check_resampled(N_STATISTICS)
    return Plan(lambda runner: ExpectationsResult(**vars(task.run(seed, runner))), task.seconds)


EXPECTATIONS = Analysis(
    "expectations",
    "expect",
    "What is E_p[f], from draws of q?",
    ExpectationsRequest,
    ExpectationsResult,
    plan,
)
