"""Hashes by which episodes that are sent again are known: a whole batch, or a part of one."""

import re
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np

from estimators.arrays import Array, Bools, Ints
from estimators.data.log import Log
from estimators.errors import DataError
from estimators.hashing import ODD, mixed, run_hashes

_MOST_BATCHES = 10_000
# So many steps, from each end of a batch, tell it from any other.
_STEPS = 100_000
# The least hashes are a random sample of all. Overlaps are likeliest at the last batch's ends.
_SAMPLED, _AT_EACH_END = 1024, 16
# A run of episodes is so long that a fresh log holds it with a chance of 2⁻⁴⁸.
_RUN_BITS = 48
# Where ids may start again in each batch, so many that agree are more than chance.
_FEWEST = 20


@dataclass(frozen=True)
class Sample:
    """Of the episodes so far: hashes of ids with those of their steps, and of runs of episodes."""

    ids: list[tuple[int, int]]
    runs: list[int]


@dataclass(frozen=True)
class Marks:
    """The hashes of all that a batch holds, with its episodes in this `order`. `starts` has each
    run's first episode.
    """

    log: Log
    order: Ints
    ids: Array
    contents: Array
    returns: Array
    runs: Array
    starts: Ints

    @classmethod
    def of(cls, log: Log) -> "Marks":
        order, ids, given = np.arange(log.episodes.n), np.zeros(0, np.uint64), log.given
        if log.trajectory_ids is not None and given and given.rows.ids is not None:
            if log.trajectory_ids.dtype.kind != "i":  # The order of text is not that of time.
                rows = given.rows.first_rows()
                order = (rows if given.kept is None else rows[given.kept]).argsort()
            ids = _of_labels(log.trajectory_ids)[order]
        firsts = np.cumsum(log.episodes.lengths) - log.episodes.lengths
        contents, returns = (
            _contents(log, firsts)[order],
            np.add.reduceat(log.reward, firsts, dtype=np.float64)[order],
        )
        starts, stops = _runs(_surprise(log, firsts)[order], returns)
        runs = run_hashes(contents, starts, stops)
        return cls(log, order, _stored(ids), _stored(contents), returns, _stored(runs), starts)

    def added_to(self, before: Sample | None) -> Sample:
        """An id that comes again keeps only its last steps: one of many would fit by chance."""
        before, kept = before or Sample([], []), _sampled(self.ids)
        ids = dict(zip(self.ids[kept].tolist(), self.contents[kept].tolist(), strict=True))
        older = {id: steps for id, steps in before.ids if id not in ids}
        runs, ordered = self.runs[_sampled(self.runs)], np.sort(self.runs)
        # One that recurs in its own batch is a pattern, and may well recur in the next.
        runs = runs[ordered.searchsorted(runs, "right") - ordered.searchsorted(runs) == 1]
        ends = [{*_ends(hashes).tolist()} for hashes in (self.ids, self.runs)]
        return Sample(
            [(id, (ids if id in ids else older)[id]) for id in _least({*ids, *older}, ends[0])],
            _least({*runs.tolist(), *before.runs}, ends[1]),
        )

    def require_new(self, before: Sample) -> None:
        """Ids that no earlier batch has used are taken at their word."""
        ids, known = self.log.given.rows.ids if self.log.given else None, dict(before.ids)
        counted = ids is None or re.fullmatch(r"\D*0*[01]", str(ids[0]))
        shared = np.flatnonzero(_among(self.ids, [*known]))
        again = self._the_same(shared, known, _FEWEST if counted else 1)
        if (counted or len(shared)) and not len(again):
            again = self.starts[_among(self.runs, before.runs)]
        for episode in self.order[again[:1]].tolist():
            raise DataError(
                "previous",
                f"has counted episode {str(self.log.episode_name(episode))[:80]!r} of this batch"
                " already, and maybe more. Send only new episodes. If these are others that went"
                " the same way, give them a trajectory_id of their own, not counted from 0 or 1",
            )

    def _the_same(self, shared: Ints, known: dict[int, int], fewest: int) -> Ints:
        """Ids that are used again mostly have other steps, at least where the return is unusual."""
        steps = [known[id] for id in self.ids[shared].tolist()]
        same: Bools = self.contents[shared] == np.array(steps, object)
        values, counts = np.unique(self.returns[:_STEPS], return_counts=True)
        unusual = same[self.returns[shared] != values[counts.argmax()]]
        sure = max(len(unusual), 1) >= fewest and all(
            10 * each.sum() >= 9 * len(each) for each in (same, unusual)
        )
        return shared[same & sure]


def _contents(log: Log, firsts: Ints) -> Array:
    """A hash of each episode. Rewards are rounded, as a file of single precision has them."""
    assert log.state is not None
    steps = mixed(_of_labels(log.state.labels)[log.state.codes], _of_numbers(log.reward))
    if log.action is not None and not log.continuous:
        labels = log.action_labels
        named = _of_labels(log.action) if labels is None else _of_labels(labels)[log.action]
        steps = mixed(steps, named)
    places = np.arange(len(steps)) - np.repeat(firsts, log.episodes.lengths)
    contents: Array = np.add.reduceat(mixed(steps, places.view(np.uint64)), firsts)
    if log.design.weighted and log.uncut is None:  # Such rows may differ in nothing else.
        contents = mixed(contents, _of_numbers(log.design.sample_weight))
    return contents


def _surprise(log: Log, firsts: Ints) -> Ints:
    """The logger takes an episode's actions again with the product of their `pscore`, so each step
    counts for that many bits, up to one. In whole sixteenths, which every batch sums alike.
    """
    if log.pscore is None or log.continuous or log.pscore_fit:
        return np.full(len(firsts), 16)
    by_step = np.rint(-16 * np.log2(np.maximum(log.pscore, 0.5))).astype(np.int64)
    most = 16 if log.action is None else 16 * _RUN_BITS
    return np.asarray(np.minimum(np.add.reduceat(by_step, firsts), most))


def _runs(surprise: Ints, returns: Array) -> tuple[Ints, Ints]:
    """Where runs start and stop. Alike neighbours may have been sorted, and count for nothing."""
    changes = np.flatnonzero(np.diff(returns)) + 1
    bits = surprise[changes]
    total = np.cumsum(bits)
    last = total.searchsorted(total - bits + 16 * _RUN_BITS)
    whole = last < len(changes)
    return changes[whole], changes[last[whole]] + 1


def _of_numbers(values: Any) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray((values.astype(np.float32) + 0).view(np.uint32), np.uint64)


def _of_labels(labels: Any) -> Array:
    """7 in one file is "7" in another."""
    with suppress(ValueError, OverflowError):
        return mixed(np.full(len(labels), ODD), labels.astype(np.int64).view(np.uint64)) * ODD
    texts = (str(label).encode(errors="replace") for label in labels.tolist())
    return np.frombuffer(b"".join(blake2b(x, digest_size=8).digest() for x in texts), "<u8")


def _stored(hashes: Array) -> Array:
    return np.asarray((hashes * ODD >> np.uint64(16)).view(np.int64))  # JSON holds 48 bits.


def _ends(values: Array) -> Array:
    return np.append(values[:_AT_EACH_END], values[-_AT_EACH_END:])


def _sampled(hashes: Array) -> Ints:
    if len(hashes) <= _SAMPLED:
        return np.arange(len(hashes))
    return np.append(hashes.argpartition(_SAMPLED)[:_SAMPLED], _ends(np.arange(len(hashes))))


def _least(hashes: set[int], ends: set[int]) -> list[int]:
    return sorted({*sorted(hashes)[:_SAMPLED], *(ends & hashes)})


def _among(hashes: Array, few: list[int]) -> Bools:
    """As `isin`, which would sort them all. The low bits rule most out."""
    known = np.array([each for each in few if 0 <= each < 2**48], np.int64)
    found = np.isin(hashes & 0xFFFFF, known & 0xFFFFF, kind="table")
    found[found] = np.isin(hashes[found], known)
    return found


def with_batch(hashes: list[int], log: Log) -> list[int]:
    return [*hashes, *_fingerprint(log)][-_MOST_BATCHES:]


def require_new_batch(hashes: list[int], log: Log) -> None:
    if hashes and not set(_fingerprint(log)).isdisjoint(hashes):
        raise DataError(
            "previous",
            "has counted this very batch already. If these are other episodes that went the same"
            " way, give them a trajectory_id of their own",
        )


def _fingerprint(log: Log) -> list[int]:
    """None where new episodes may well be the same: one alone, or all alike, with no ids."""
    assert log.state is not None
    n_steps, ids, cluster = log.episodes.n_steps, log.trajectory_ids, log.design.cluster
    if ids is not None and ids.dtype.kind == "i" and (ids[0], ids[-1]) == (0, len(ids) - 1):
        ids = None  # They are mere places, which may start from 0 in every batch.
    rows = np.r_[: min(n_steps, _STEPS), max(n_steps - _STEPS, _STEPS) : n_steps]
    numbers = [x[rows] for x in (log.reward, log.pscore, log.action) if x is not None]
    table = np.column_stack([*numbers, log.state.codes[rows]]).astype(np.float64) + 0.0
    length = int(log.episodes.lengths[0])
    if ids is None and np.array_equal(table[length:], table[:-length]):
        return []
    digest = blake2b(table.tobytes() + log.episodes.lengths.tobytes(), digest_size=6)
    for labels in (log.state.labels, ids, cluster.labels if cluster else None):
        digest.update(_spelled(labels))
    return [int.from_bytes(digest.digest())]  # JSON holds 48 bits exactly.


def _spelled(labels: Array | None) -> bytes:
    return b"" if labels is None else repr([*map(str, labels[:_STEPS].tolist())]).encode()
