"""Draws from a proposal: raw arrays in, checked values and log weights out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Coded, Floats, safe_log
from estimators.data import checks
from estimators.data.design import Design, make_design
from estimators.data.grouping import by_count
from estimators.errors import DataError, missing


@dataclass(frozen=True, eq=False)
class Draws:
    """f(z) and log p(z)/q(z), which is −∞ where the target has no mass. Use `make_draws`."""

    design: Design
    value: Floats
    log_weight: Floats


def make_draws(
    value: ArrayLike | None = None,
    target_density: ArrayLike | None = None,
    proposal_density: ArrayLike | None = None,
    log_target_density: ArrayLike | None = None,
    log_proposal_density: ArrayLike | None = None,
    cluster_id: ArrayLike | Coded | None = None,
    sample_weight: ArrayLike | None = None,
) -> Draws:
    """Each density comes as it is or as its logarithm, and may lack a constant factor."""
    if value is None:
        raise missing("value", "is required: f at each draw")
    values = checks.numbers("value", value).astype(np.float64, copy=False)
    _, target = _logs("target_density", target_density, log_target_density, len(values))
    field, proposal = _logs("proposal_density", proposal_density, log_proposal_density, len(values))
    if proposal.min() == -np.inf:
        raise DataError(
            field,
            "gives a density of 0 to a point that was drawn, but it must be above 0 there. If it"
            " was rounded or too small for a float, send log_proposal_density",
            int(proposal.argmin()),
        )
    design = make_design(by_count(1, len(values)), cluster_id, sample_weight)
    if (kept := design.counted) is not None:
        return Draws(design.select(kept), values[kept], (target - proposal)[kept])
    return Draws(design, values, target - proposal)


def _logs(name: str, plain: object, logs: object, n: int) -> tuple[str, Floats]:
    """The field that gives this density, and the density's logarithm."""
    field = checks.one_of(True, **{name: plain, f"log_{name}": logs}) or name
    if field == name:
        problem = f"is negative, which a density cannot be. Send logarithms as log_{name}"
        column = safe_log(checks.numbers(field, plain, low=0, problem=problem))
    else:
        column = checks.numeric(field, logs).astype(np.float64, copy=False)
        checks.numbers(field, np.where(column == -np.inf, 0.0, column))
    checks.same_length(field, column, n, "value")
    return field, column
