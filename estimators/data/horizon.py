"""A log and its policies, made ready for the horizon that a question asks about."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from estimators.arrays import Bools, Coded, Ints
from estimators.data.endings import at_time_limit, censoring_weights, ends_at_limit
from estimators.data.episodes import Episodes
from estimators.data.log import Horizon, Log
from estimators.data.policy import Policy
from estimators.errors import DataError

# Long episodes are split into about this many pieces in all, of at most this many steps.
PIECES, LONGEST_PIECE = 400, 1000
# From this many episodes on, the pieces of each stay one independent unit.
ENOUGH_EPISODES = 40

# Whether a model of the process suits a log, given whether anything else could reach the horizon.
Suits = Callable[[Log, bool], bool]
Ready = tuple[Log, list[Policy]]


def without_censored(log: Log, policies: Sequence[Policy] = ()) -> Ready:
    """The episodes not cut short of the longest, weighted to stand for those that were."""
    design = log.design
    if log.cut is None:
        return log, list(policies)
    weights = censoring_weights(log.episodes.lengths, log.cut, design.sample_weight, log.segment)
    if weights is None:
        return log, list(policies)
    kept = np.flatnonzero(weights)
    complete = replace(log, design=replace(design, sample_weight=weights)).select(kept)
    complete = replace(complete, uncut=log)
    return complete, [replace(each.moved(complete, kept), uncut=each) for each in policies]


def at_horizon(
    log: Log, policies: Sequence[Policy], horizon: Horizon | None, suits: Suits
) -> Ready:
    """Where the episodes do not reach the horizon, the log that comes back has an `outlook`.

    If a model of the process `suits` it, it also has one where most episodes were cut, since a
    model learns from every row; and past episodes that all ended, which the target's may outlast.
    """
    ready = log, list(policies)
    whole = log.uncut or log, [each.uncut or each for each in policies]
    longest = whole[0].episodes.horizon
    if horizon == "average":
        return _with_outlook(*_unending(*whole), horizon)
    if isinstance(horizon, int) and horizon < longest:
        whole = _shortened(*whole, horizon)
        ready = without_censored(*whole)
    elif horizon and horizon != longest and _may_go_on(whole[0], suits):
        return _with_outlook(*whole, horizon)
    if ready[0].design.effective_n < whole[0].design.effective_n / 2 and suits(whole[0], True):
        # What ends the longest episodes may be the horizon itself, which no state leads to.
        lengths = whole[0].episodes.lengths
        cut = whole[0].unfinished | (lengths == lengths.max())
        return _with_outlook(*_moved(replace(whole[0], cut=cut), whole[1]), int(lengths.max()))
    return ready


def _may_go_on(log: Log, suits: Suits) -> bool:
    """Where all that reach a time limit really end there, so would those that were cut earlier."""
    if (limited := at_time_limit(log.episodes.lengths)).any():
        return bool(log.unfinished[limited].any())
    if ends_at_limit(log.episodes.lengths, log.unfinished) == "surely":
        return False
    return bool(log.unfinished.any() or suits(log, False))


def _shortened(log: Log, policies: list[Policy], horizon: int) -> Ready:
    lengths, every = log.episodes.lengths, np.arange(log.episodes.n)
    cut = log.unfinished | (lengths > horizon)
    return _pieces(log, policies, every, 0 * every, np.minimum(lengths, horizon), cut)


def _unending(log: Log, policies: list[Policy]) -> Ready:
    if log.cut is not None and not log.cut.all():
        raise DataError(
            "horizon",
            f'"average" is for a process that never ends, but episode'
            f" {str(log.episode_name(int(log.cut.argmin())))[:80]} does. If only its record"
            ' stops, mark it as truncated; else ask for "infinite" or a number of steps',
        )
    return _moved(replace(log, cut=np.ones(log.episodes.n, dtype=bool)), policies)


def _moved(log: Log, policies: list[Policy]) -> Ready:
    return log, [replace(each, log=log) for each in policies]


def _with_outlook(log: Log, policies: list[Policy], horizon: Horizon) -> Ready:
    """Few or long episodes are split, to give folds and independent units. Under the Markov
    property, the errors of a right model are uncorrelated from one piece to the next.
    """
    log, lengths = replace(log, outlook=horizon), log.episodes.lengths
    enough = log.design.n >= ENOUGH_EPISODES or log.design.clustered
    size = LONGEST_PIECE if enough else min(lengths.sum() // PIECES + 1, LONGEST_PIECE)
    if log.episodes.horizon <= size + 1:
        return _moved(log, policies)
    if enough and not log.design.clustered:
        own = np.arange(len(lengths))
        log = replace(log, design=replace(log.design, cluster=Coded(own, own)))
    split = Episodes(np.maximum((lengths - 2) // size + 1, 1))
    source, first = split.index, split.step * size
    # A piece ends on the row that starts the next, so that no move is lost between them.
    left = lengths[source] - first
    cut = log.unfinished[source] | (left > size + 1)
    return _pieces(log, policies, source, first, np.minimum(left, size + 1), cut)


def _pieces(
    log: Log, policies: list[Policy], source: Ints, first: Ints, lengths: Ints, cut: Bools
) -> Ready:
    layout = Episodes(lengths)
    rows = (log.episodes.starts[source] + first)[layout.index] + layout.step
    made = log.pieces(source, rows, replace(log.design.select(source), episodes=layout))
    made = replace(made, cut=cut, opening=first == 0 if first.any() else None)
    return made, [each.moved(made, source, rows) for each in policies]
