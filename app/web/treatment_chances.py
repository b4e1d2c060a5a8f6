"""Tells a column of P(logged action) from one of P(treated). People call both a propensity.

With two actions, each way to read the column gives every row a chance of its logged action. Under
the right one, the likelier action is taken as often as it says (Spiegelhalter's test, 1986).
"""

from collections.abc import Sequence

import numpy as np

from estimators.arrays import Floats

# In squared standard errors: how much better one reading must fit, and what still counts as a fit.
_CLEARLY, _FITS = 4, 16


def treated_label(chances: Floats, actions: Sequence[str], is_action: bool) -> str | None:
    """The action whose chance the column may hold in every row, if the data leave that open.

    Without `is_action`, the two values are only some flag's, so that reading must fit by itself.
    """
    known = (chances >= 0) & (chances <= 1)
    chances, taken = chances[known], np.array(actions)[known]
    labels = np.unique(taken).tolist()
    if len(labels) != 2 or (chances == 0.5).all():  # At a half, the readings agree.
        return None
    misfit, label = min((_misfit(np.where(taken == x, chances, 1 - chances)), x) for x in labels)
    as_pscore = _misfit(chances)
    is_open = misfit < as_pscore + _CLEARLY if is_action else misfit < min(as_pscore, _FITS)
    return str(label) if is_open else None


def _misfit(pscore: Floats) -> float:
    """The square of Spiegelhalter's z."""
    slope = 1 - 2 * pscore
    variance = np.sum(slope**2 * pscore * (1 - pscore))
    return float(np.sum(slope * (1 - pscore)) ** 2 / max(variance, 1e-12))
