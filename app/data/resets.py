"""Whether the state starts afresh after a flag, as it does after the end of an episode."""

import numpy as np

from app.data.layout import Layout
from estimators.arrays import Bools


def resets_states(layout: Layout, flags: Bools, states: list[str]) -> bool:
    """Nearly every flag is followed by a state like the first ones, and that is more than chance:
    with no flag, steps from like states seldom lead there.
    """
    if not states or layout.dataset.describe(states[0]).n_rows != layout.dataset.manifest.n_rows:
        return False
    opening, alike = (
        np.logical_and.reduce([_like(layout, name, steps) for name in states])
        for steps in (layout.first, flags)
    )
    afar, back = layout.inside & (alike & ~opening)[:-1], opening[1:]
    flagged, others = back[afar & flags[:-1]], back[afar & ~flags[:-1]]
    if back[flags[:-1]].mean() < 0.8 or len(flagged) == 0:
        return False
    from scipy.special import bdtrc

    chance = (others.sum() + 1) / (len(others) + 2)
    return bool(chance < 0.5 and bdtrc(flagged.sum() - 1, len(flagged), chance) < 1e-6)


def _like(layout: Layout, name: str, steps: Bools) -> Bools:
    """The state of one of these steps; for measurements, in their range or a tenth beyond."""
    column = layout.dataset.describe(name)
    if column.type != "float" and column.width is None:
        codes = layout.codes(name)
        return np.isin(codes, codes[steps])
    values = layout.arranged(layout.dataset.numbers(name)).reshape(len(layout.first), -1)
    low, high = (extreme(values[steps], axis=0) * 1.0 for extreme in (np.min, np.max))
    margin = (high - low) / 10
    return np.asarray(((low - margin <= values) & (values <= high + margin)).all(axis=1))
