"""Whether a column that looks like `pscore` may be P(treated). People call both a propensity."""

from collections.abc import Sequence

import numpy as np

from estimators import FITS, misfits
from estimators.arrays import Floats

# In squared standard errors: how much better one reading must fit.
_CLEARLY = 4


def treated_label(chances: Floats, actions: Sequence[str], is_action: bool) -> str | None:
    """The action whose chance the column may hold in every row, if the data leave that open.

    Without `is_action`, the two values are only some flag's, so that reading must fit by itself.
    """
    known = (chances >= 0) & (chances <= 1)
    chances, taken = chances[known], np.array(actions)[known]
    labels = np.unique(taken).tolist()
    if len(labels) != 2 or (chances == 0.5).all():  # At a half, the readings agree.
        return None
    as_pscore, *as_one = misfits(chances, 1 * (taken == labels[1]), 0)
    misfit, label = min(zip(as_one, labels, strict=True))
    is_open = misfit < as_pscore + _CLEARLY if is_action else misfit < min(as_pscore, FITS)
    return str(label) if is_open else None
