"""`GET /v1/estimators`: the catalogue."""

from fastapi import APIRouter
from pydantic import BaseModel

from estimators import CATALOGUE, Estimator
from estimators.fields import (
    DIST,
    GROUPS,
    LOGGER_DIST,
    LOGGER_MARGINAL,
    Q_MATRIX,
    TARGET_MARGINAL,
    VALUES,
)

router = APIRouter(tags=["analyses"])


class EstimatorInfo(BaseModel):
    """`inputs` gives each input's fullest form; a compact form, or states to fit from, also do."""

    name: str
    title: str
    inputs: list[str]
    settings: list[str]
    self_normalized: bool
    assumptions: str
    reference: str


class EstimatorList(BaseModel):
    estimators: list[EstimatorInfo]


def _describe(row: Estimator) -> EstimatorInfo:
    models = [Q_MATRIX if name == VALUES else name for name in row.needs]
    by_group = row.weight == "group"
    if row.coarse:
        models += [GROUPS] if by_group else [LOGGER_MARGINAL, TARGET_MARGINAL]
    return EstimatorInfo(
        name=row.name,
        title=row.title,
        inputs=["reward", "action", LOGGER_DIST if by_group else "pscore", DIST, *models],
        settings=["gamma"] + ["n_step_pdis"] * row.slides + ["threshold"] * bool(row.transform),
        self_normalized=row.normalised,
        assumptions=row.assumptions,
        reference=row.reference,
    )


@router.get("/v1/estimators", summary="List the policy-value estimators")
async def list_estimators() -> EstimatorList:
    return EstimatorList(estimators=[_describe(row) for row in CATALOGUE.values()])
