"""`expectations`: its request, and how it is planned."""

from typing import Any

from pydantic import ConfigDict, Field

from app.analyses.options import Resampling, settings_of
from app.analysis import Analysis, AnalysisRequest, about, result_model
from app.data.arrays import Vector
from app.data.rows import choose_draws
from app.data.schemas import DesignFields
from app.data.source import Source
from app.data.stored_fields import first_stored
from estimators import ExpectationMethod, Expectations, Task, make_draws, plan_expectation
from estimators.fields import DESIGN

# Where both forms are stored, the logarithm is used: it cannot have been rounded to 0.
_DENSITIES = (
    ("log_target_density", "target_density"),
    ("log_proposal_density", "proposal_density"),
)
_DRAWS: dict[str, Any] = {
    "value": [0, 1, 2, 3, 0, 1, 2, 3],
    "target_density": [1, 2, 3, 4, 1, 2, 3, 4],
    "proposal_density": [0.25] * 8,
}


class Draws(DesignFields):
    """One row for each draw z from the proposal. With `dataset_id`, an omitted field
    is the stored column of that name, and a field may name a column.
    """

    value: Vector | None = about("f(z), (n). Required.")
    target_density: Vector | None = about("p(z), up to a constant factor, (n). Or its log, below.")
    proposal_density: Vector | None = about("q(z), up to a constant factor, (n). Or its log.")
    log_target_density: Vector | None = about("The natural logarithm of p(z), (n).")
    log_proposal_density: Vector | None = about("The natural logarithm of q(z), (n).")


class ExpectationsRequest(Resampling, AnalysisRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"data": _DRAWS, "random_state": 0}]})

    data: Draws = Field(default_factory=Draws)
    ci: ExpectationMethod | None = Field("auto", description="The interval; null for none.")


def plan(request: ExpectationsRequest, source: Source, seed: int) -> Task[Expectations]:
    data, stored = request.data, ["value", *DESIGN]
    for forms in _DENSITIES:
        stored += first_stored(source, data, forms)
    choose_draws(source)
    return plan_expectation(make_draws(**source.fields(data, stored)), settings_of(request), seed)


EXPECTATIONS = Analysis(
    "expectations",
    "expect",
    "What is E_p[f], from draws of q?",
    ExpectationsRequest,
    result_model("ExpectationsResult", Expectations),
    plan,
)
