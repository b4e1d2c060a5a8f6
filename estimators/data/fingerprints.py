"""A hash of each batch of episodes, by which one that is sent again is known."""

from hashlib import blake2b

import numpy as np

from estimators.arrays import Array
from estimators.data.log import Log
from estimators.errors import DataError

_MOST_BATCHES = 10_000
# So many steps, from each end of a batch, tell it from any other.
_STEPS = 100_000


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
    rows = np.union1d(np.arange(min(n_steps, _STEPS)), np.arange(max(n_steps - _STEPS, 0), n_steps))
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
