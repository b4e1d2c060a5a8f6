"""A self-normalised sum in many resamples at once, for weights of any range and any horizon.

It goes through the steps in tiles that fit the cache, in double precision. That is the quicker way
for a few long units, and the only one where a resample holds no weight that float32 can show.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np

from estimators.arrays import Bools, Floats, safe_log
from estimators.core.terms import SelfNormalised
from estimators.data.episodes import Episodes
from estimators.inference.engine.counts import Counts
from estimators.runner import RUN_CELLS

# A total this far under the largest weight may have lost terms to the end of float64.
_LEAST_TOTAL = 1e-150
_TILE_CELLS = RUN_CELLS // 4


def suits(units: Episodes) -> bool:
    """Few units reach each of many steps, and no lone one goes on for far longer."""
    steps = units.shared_horizon
    return steps >= 1024 and units.n_steps <= 64 * steps and units.horizon <= 4 * steps


def resample(term: SelfNormalised, counts: Counts) -> tuple[Floats, Bools]:
    """Each resample's value, in which a step with no weight adds 0; and whether it has one."""
    rows = np.ascontiguousarray(counts).view(np.dtype((np.void, counts.shape[1]))).ravel()
    _, distinct, copies = np.unique(rows, return_index=True, return_inverse=True)
    drawn = counts[distinct].T.astype(np.float64, order="C")  # Few units have few resamples.
    values, empty = np.zeros(len(distinct)), np.zeros(len(distinct), bool)
    for steps, logs, signal, log_ended in _tiles(term, drawn):
        sums, totals, shifts = _sums(logs, signal, drawn[: logs.shape[1]])
        if log_ended is not None:
            totals += np.exp(log_ended - shifts)
        if not totals.min() > 0:
            vanished = totals == 0
            empty |= vanished.any(axis=0) & (log_ended is None or log_ended == -np.inf)
            totals[vanished] = 1
        sums /= totals
        values += term.discounts[steps] @ sums
    return values[copies], empty[copies]


def _tiles(
    term: SelfNormalised, drawn: Floats
) -> Iterator[tuple[slice, Floats, Floats, Floats | None]]:
    """Some steps; log W and y of the units that go on through them; and each resample's log Σ of
    the last weights of those that have ended.
    """
    panels, logs, signal = term.by.units.panels, list(term.by.logs), list(term.signal)
    groups = [list(each) for _, each in groupby(range(len(panels)), lambda i: panels[i].group)]
    widths = [0, *(panels[group[0]].width for group in reversed(groups))]
    log_ended = None
    for group, (first, stop) in zip(reversed(groups), pairwise(widths), strict=True):
        n_live, live = panels[group[-1]].span.stop, slice(group[-1] + 1)
        size = max(min(_TILE_CELLS // drawn.shape[1], RUN_CELLS // n_live), 8)
        for steps in (slice(low, min(low + size, stop)) for low in range(first, stop, size)):
            tile = (np.hstack([block[steps] for block in x[live]]) for x in (logs, signal))
            yield steps, next(tile), next(tile), log_ended
        last = np.concatenate([logs[index][-1] for index in group])[None]
        _, totals, shifts = _sums(last, np.zeros(last.shape), drawn[n_live - last.size : n_live])
        own = (safe_log(totals) + shifts)[0]
        log_ended = own if log_ended is None else np.logaddexp(log_ended, own)


def _sums(logs: Floats, signal: Floats, drawn: Floats) -> tuple[Floats, Floats, Floats]:
    """Σ c W y and Σ c W for each step and resample, in units of exp(shift); and those shifts.

    Where a resample missed all the heaviest units, it is summed again without them.
    """
    peaks = logs.max(axis=1, keepdims=True)
    shifts = np.where(peaks > -np.inf, peaks, 0.0)
    # Weights past this could only be slow subnormal numbers, which no total would show.
    weights = np.exp(logs - shifts, out=np.zeros(logs.shape), where=logs - shifts > -400)
    sums, totals = (weights * signal) @ drawn, weights @ drawn
    if totals.min() >= _LEAST_TOTAL:
        return sums, totals, shifts
    lost, rest = totals < _LEAST_TOTAL, np.where(weights < _LEAST_TOTAL, logs, -np.inf)
    lost &= (rest > -np.inf).any(axis=1, keepdims=True)
    if not lost.any():
        return sums, totals, shifts
    steps, resamples = lost.any(axis=1), lost.any(axis=0)
    cells, shifts = np.ix_(steps, resamples), np.repeat(shifts, drawn.shape[1], axis=1)
    again = _sums(rest[steps], signal[steps], drawn[:, resamples])
    for whole, part in zip((sums, totals, shifts), again, strict=True):
        whole[cells] = np.where(lost[cells], part, whole[cells])
    return sums, totals, shifts
