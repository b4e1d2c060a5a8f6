"""The request and the result of `expectations`."""

from typing import Any

from pydantic import ConfigDict, Field

from app.analysis import AnalysisRequest, AnalysisResult, Schema
from app.data.arrays import Vector
from app.data.schemas import about
from app.options import Resampling
from estimators.analyses.expectation.results import Method, Quantity
from estimators.diagnostics import Explanation, Reliability

_DRAWS: dict[str, Any] = {
    "value": [0, 1, 2, 3, 0, 1, 2, 3],
    "target_density": [1, 2, 3, 4, 1, 2, 3, 4],
    "proposal_density": [0.25] * 8,
}


class Draws(Schema):
    """One row for each independent draw z from the proposal. With `dataset_id`, an omitted field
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
    ci: Method | None = Field("bootstrap", description="The interval; null for none.")


class ExpectationsResult(AnalysisResult):
    n_samples: int
    ordinary: Quantity = Field(
        description="mean(w f): E_p[f] times `normalizing_constant`. So it is E_p[f] only if both"
        " densities are normalised, and the integral of f · target_density if the proposal is."
    )
    weighted: Quantity = Field(description="Σ w f / Σ w: E_p[f], however either density is scaled.")
    normalizing_constant: Quantity = Field(
        description="mean(w): the integral of the target density over that of the proposal."
    )
    log_normalizing_constant: Quantity = Field(description="Its logarithm, which cannot overflow.")
    effective_sample_size: float = Field(description="(Σ w)² / Σ w²")
    reliability: Reliability
    reasons: list[str]
    explanations: list[Explanation] = Field(description="A sentence for each code in `reasons`.")
