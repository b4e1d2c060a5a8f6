"""Episodes whose record stops before they did, and the weights that make up for them."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from estimators.arrays import Bools, Coded, Floats, Ints, by_code
from estimators.data import checks
from estimators.data.grouping import Grouping
from estimators.fields import ENDINGS

_FEWEST_AT_A_LIMIT, _RECENT_ENDINGS = 10, 10
_SURELY_A_LIMIT, _PERHAPS_A_LIMIT = 0.01, 0.2


def read_flags(given: Mapping[str, Any], n_rows: int) -> dict[str, Bools]:
    """Those of `done`, `terminated` and `truncated` that are given, one flag a row."""
    flags = {}
    for name in filter(given.__contains__, ENDINGS):
        values = checks.numeric(name, given[name], (1, 2) if name == "done" else (1,))
        checks.same_length(name, values, n_rows, "reward")
        checks.refuse(
            name, values, (values != 0) & (values != 1), "is neither true (1) nor false (0)"
        )
        columns = values.reshape(n_rows, -1) != 0
        flags[name] = np.asarray(columns.any(axis=1))
        if columns.shape[1] == 2:
            first, flags["truncated"] = columns.T
            # A first column that is true at every cut is `done` itself.
            if not (columns[:, 1].any() and first[columns[:, 1]].all()):
                flags["terminated"] = first
    return flags


def shows_time_limit(longest: int, episodes: float) -> bool:
    """Whether so many episodes of the greatest length are more than chance."""
    return longest >= min(_FEWEST_AT_A_LIMIT, episodes / 2)


def at_time_limit(lengths: Ints) -> Bools:
    longest = lengths == lengths.max()
    return np.asarray(longest & shows_time_limit(int(longest.sum()), len(lengths)))


def ends_at_limit(lengths: Ints, unfinished: Bools) -> Literal["surely", "perhaps", "no"]:
    """By the chance that the longest episodes would all end at one step, at the recent hazard."""
    longest, ended = lengths == lengths.max(), ~unfinished
    if not ended[longest].all():
        return "no"
    earlier = np.sort(lengths[ended & ~longest])
    since = earlier[-_RECENT_ENDINGS] - 1 if len(earlier) >= _RECENT_ENDINGS else 0
    at_risk = np.maximum(lengths - longest - since, 0).sum()
    hazard = np.sum(earlier > since) / max(at_risk, 1)
    # One of them had to stop, by an ending or a cut.
    chance = ended.mean() * hazard ** (longest.sum() - 1)
    alone = longest.sum() == 1 and len(earlier)  # One more ending is no tie, however rare they are.
    if chance < _SURELY_A_LIMIT and not alone:
        return "surely"
    return "perhaps" if chance < _PERHAPS_A_LIMIT else "no"


def censored(rows: Grouping, flags: Mapping[str, Bools]) -> Bools:
    """Which episodes went on after their last row. A flag that is never true says nothing."""
    ends, last = rows.last_rows(), {}
    for name, column in flags.items():
        inside, last[name] = column.copy(), column[ends]
        inside[ends] = False
        checks.refuse(
            name, column, inside, "ends an episode, but later rows belong to the same one"
        )
    last = {name: flag for name, flag in last.items() if flag.any()}
    never = np.zeros(len(ends), dtype=bool)
    terminated = last.get("terminated", never)
    if "truncated" in last:
        unfinished = ~(last.get("done", never) | terminated) if len(last) > 1 else never
        return (last["truncated"] | unfinished) & ~terminated
    if "terminated" in last:
        return ~terminated
    return ~last.get("done", ~never) | at_time_limit(rows.lengths)


def censoring_weights(
    lengths: Ints, cut: Bools, sample: Floats | None, segment: Coded | None = None
) -> Floats | None:
    """The sample weights, with each episode that was cut short of the longest left out and the
    others weighted by 1 / their chance of not being cut (Robins and Rotnitzky, 1992).

    That chance is Kaplan and Meier's (1958), in each segment, so the cut must not depend on how
    an episode went. None if no episode is cut short.
    """
    weights = np.ones(len(lengths)) if sample is None else sample
    horizon = int(lengths[weights > 0].max())
    cut, lengths = cut & (lengths < horizon) & (weights > 0), np.minimum(lengths, horizon)
    if not cut.any():
        return None
    if segment is None:
        return _uncut_weights(lengths, cut, weights)
    found = np.empty(len(lengths))
    for each in by_code(segment.codes, np.arange(len(lengths))).values():
        found[each] = _uncut_weights(lengths[each], cut[each], weights[each])
    return found


def _uncut_weights(lengths: Ints, cut: Bools, weights: Floats) -> Floats:
    longer = np.cumsum(np.bincount(lengths, weights)[::-1])[::-1][1:]
    stopped = np.bincount(lengths, weights * cut)[:-1]
    odds = np.divide(stopped, longer, out=np.zeros(len(longer)), where=longer > 0)
    return np.asarray(weights * ~cut * np.cumprod(1 + odds)[lengths - 1])
