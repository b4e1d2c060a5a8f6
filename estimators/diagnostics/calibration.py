"""Tells P(logged action) from P(treated). People call both a propensity.

With two actions, each way to read a column gives every row a chance of its logged action. Under
the right one, the likelier action is taken as often as it says (Spiegelhalter's test, 1986).
"""

from math import sqrt
from typing import NamedTuple

from estimators.arrays import Array, Floats
from estimators.data.log import Log
from estimators.runner import Sums, sum_rows

# A reading fits the log if its misfit is under this: four standard errors, squared.
FITS = 16
_FEWEST_ROWS = 25


class Misfits(NamedTuple):
    """The square of Spiegelhalter's z, if the column is the chance of the logged action; of the
    lower action; or of the higher.
    """

    as_logged: float
    as_lower: float
    as_higher: float


def misfits(chances: Floats, action: Array, lower: int, weight: Floats | None = None) -> Misfits:
    def sums(rows: slice) -> Sums:
        chance, is_lower = chances[rows], action[rows] == lower
        slope = (1 - 2 * chance) * (1 if weight is None else weight[rows])
        # Every reading has the same variance, as it only swaps some rows' p and 1 − p.
        return slope.sum(), slope @ chance, slope @ is_lower, slope**2 @ (chance * (1 - chance))

    every, expected, of_lower, variance = sum_rows(sums, len(chances))
    gaps = (taken - expected for taken in (every, of_lower, every - of_lower))
    # A few rows of tiny chances have no normal law, and each may add as much as 1 to a gap.
    return Misfits(*(gap**2 / (variance + 1) for gap in gaps))


def misread_pscore_z(log: Log) -> float:
    """How ill `pscore` fits a log of two actions, where it does fit as the chance of one."""
    action, pscore = log.action, log.pscore
    if action is None or pscore is None or log.continuous or log.pscore_fit or log.logger:
        return 0.0
    if len(action) < _FEWEST_ROWS or len({*action[:_FEWEST_ROWS]}) > 2:
        return 0.0
    lower, higher = int(action.min()), int(action.max())
    if lower == higher or (higher > lower + 1 and ((action > lower) & (action < higher)).sum()):
        return 0.0
    found = misfits(pscore, action, lower, log.design.step_weight)
    # The rows of a cluster may all have been given their action at once.
    rows = len(action) / log.design.n if log.design.clustered else 1
    return sqrt(found.as_logged / rows) * (min(found[1:]) < FITS * rows)
