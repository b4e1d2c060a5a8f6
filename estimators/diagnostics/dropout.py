"""Whether episodes were cut short for how they were going. Censoring weights assume not."""

from collections.abc import Iterator

import numpy as np

from estimators.arrays import Bools, Floats, Ints, centred, combine, encode, magnitude
from estimators.data.log import Log
from estimators.diagnostics.rules import Findings

# A bias under this many standard errors of the mean return is harmless, however sure.
_HARMLESS = 0.25
_FORECAST_ROWS, _FORECAST_COLUMNS = 20_000, 128


def dropout_findings(log: Log) -> Findings:
    """The score test of Cox's (1972) model for being cut after a row, in each segment, against the
    return so far and against the return that the state promises.
    """
    if (whole := log.uncut) is None or whole.cut is None or whole.design.n < 2:
        return {}
    episodes, largest = whole.episodes, 0.0
    lost = whole.cut & (episodes.lengths < episodes.horizon)
    last = episodes.step == episodes.lengths[episodes.index] - 1
    cut, group = last & lost[episodes.index], episodes.step
    if whole.segment is not None:
        group = combine(whole.segment.codes[episodes.index], group)
    at_risk = (cut | ~last) * whole.design.weight[episodes.index]
    hazard = cut - centred(1.0 * cut, group, at_risk)
    for given, kept in zip(whole.rewards, log.rewards, strict=False):
        scale = magnitude(given)
        least = _HARMLESS * (log.episodes.sum(kept) / scale).std() / log.design.effective_n**0.5
        for outlook in _outlooks(whole, given / scale, at_risk * ~lost[episodes.index]):
            gap = (at_risk > 0) * centred(outlook, group, at_risk)
            bias, error = _score(whole, gap, cut, hazard)
            largest = max(largest, bias / error if bias > least + 1e-9 else 0.0)
    return {"dropout_z": largest}


def _score(log: Log, gap: Floats, cut: Bools, hazard: Floats) -> tuple[float, float]:
    """Its size, and the larger of its robust standard error and that of the model."""
    design, episodes = log.design, log.episodes
    scores = episodes.sum(gap * (cut - hazard))
    variances = design.weight * episodes.sum(gap * gap * hazard * (1 - hazard))
    robust = design.std_error(design.total(scores - (mean := design.mean(scores))))
    return abs(mean), max(robust, (design.mean(variances) / design.n) ** 0.5, 1e-300)


def _outlooks(log: Log, reward: Floats, followed: Floats) -> Iterator[Floats]:
    """`followed` weighs the rows whose later rewards are all known."""
    episodes = log.episodes
    onwards = episodes.tail_sums(reward)
    later = onwards - reward
    yield episodes.firsts(onwards)[episodes.index] - later
    later = centred(later, episodes.step, followed)
    if log.state is not None:
        yield later - centred(later, encode(log.state).codes, followed)
    elif log.state_features is not None and len(rows := np.flatnonzero(followed)):
        yield _regressed(log.state_features, later, rows[:: -(-len(rows) // _FORECAST_ROWS)])


def _regressed(features: Floats, target: Floats, rows: Ints) -> Floats:
    x = features[:, :_FORECAST_COLUMNS]
    sample = x[rows] - x[rows].mean(axis=0, dtype=np.float64)
    scale = np.abs(sample).max(axis=0)
    scale[scale == 0] = np.inf
    return np.asarray(x @ (np.linalg.lstsq(sample / scale, target[rows], 1e-6)[0] / scale))
