"""Where long work runs, and who hears of its progress."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, Self, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from estimators.arrays import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")
Sums = Sequence[Any]
# So many numbers stay in cache, yet hide the cost of a NumPy call.
RUN_CELLS = 1 << 17


@cache
def usable_cores() -> int:
    """The cores that this process may use, within its affinity and a container's CPU quota."""
    from joblib import cpu_count

    return int(cpu_count())


def _unheard(fraction: float) -> None:
    pass


@dataclass(frozen=True)
class Runner:
    """Runs blocks of resamples on threads, and reports progress from 0 to 1.

    `progress` may raise to cancel the work. A subclass may run the blocks elsewhere: each has its
    own seed, so the result does not depend on where or in what order they run.
    """

    progress: Callable[[float], None] = field(default=_unheard)
    threads: int = field(default_factory=usable_cores)

    @property
    def heard(self) -> bool:
        """Whether anyone follows its progress. If not, a small request need not pace it."""
        return self.progress is not _unheard

    def stage(self, start: float, stop: float) -> Self:
        """A runner for one part of the work, whose 0 to 1 is this one's `start` to `stop`."""
        return self._reporting(lambda done: self.progress(start + done * (stop - start)))

    def _reporting(self, progress: Callable[[float], None]) -> Self:
        twin = object.__new__(type(self))  # `dataclasses.replace` costs a small request 5%.
        vars(twin).update(vars(self), progress=progress)
        return twin

    def split(self, *sizes: float) -> list[Self]:
        """A runner for each of several stages in turn, with progress in proportion to its size."""
        if not self.heard:
            return [self] * len(sizes)
        edges = [done / (sum(sizes) or 1) for done in accumulate(sizes, initial=0.0)]
        return [self.stage(*ends) for ends in pairwise(edges)]

    def run_each(self, works: Sequence[Callable[[Self], Result]]) -> list[Result]:
        """Unlike works, side by side. Each gets a runner, and progress is their mean."""
        done, lock = [0.0] * len(works), threading.Lock()

        def run(index: int) -> Result:
            def progress(fraction: float) -> None:
                with lock:
                    done[index] = max(done[index], fraction)
                    self.progress(sum(done) / len(done))

            return works[index](self._reporting(progress))

        with one_blas_thread(), ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(run, range(len(works))))

    def run_blocks(self, work: Callable[[int], Floats], blocks: range) -> Floats:
        """The rows of `work(block)` for each block, in order."""
        parts = []
        with one_blas_thread(), ThreadPoolExecutor(self.threads) as pool:
            wave = 32 * self.threads  # Bounds the queue, however many blocks there are.
            for first in range(0, len(blocks), wave):
                for part in (pool.map if len(blocks) > 1 else map)(work, blocks[first:][:wave]):
                    parts.append(part)
                    self.progress(len(parts) / len(blocks))
        return np.concatenate(parts)


def map_chunks(work: Callable[[Item], Result], chunks: Sequence[Item]) -> list[Result]:
    """`work` on each chunk of a large array, on all cores."""
    if len(chunks) < 3:
        return [work(chunk) for chunk in chunks]
    errors = np.geterr()

    def run(share: Sequence[Item]) -> list[Result]:
        with np.errstate(**errors):  # Each thread has its own floating-point settings.
            return [work(chunk) for chunk in share]

    # A hand-over costs as much as a small chunk, so each thread gets one share, and this one too.
    size = -(-len(chunks) // usable_cores())
    first, *others = (chunks[start : start + size] for start in range(0, len(chunks), size))
    futures = [(_chunk_pool(os.getpid()).submit(run, share), share) for share in others]
    results = run(first)
    for future, share in futures:  # Where the pool is busy with other requests, do not wait.
        results += run(share) if future.cancel() else future.result()
    return results


def beside(work: Callable[[], Result], other: Callable[[], object]) -> Result:
    """What `work` gives. Meanwhile a free core, if there is one, does `other` ahead of its need."""
    future = _chunk_pool(os.getpid()).submit(other)
    result = work()
    if not future.cancel():
        future.result()
    return result


def map_rows(work: Callable[[slice], Result], n_rows: int, width: int = 1) -> list[Result]:
    """`work` on runs of rows that fit the cache, so that several passes read memory once."""
    size = max(RUN_CELLS // width, 1)
    if 0 < n_rows <= size:
        return [work(slice(0, n_rows))]
    return map_chunks(work, runs(0, n_rows, size))


def runs(first: int, stop: int, most: int) -> list[slice]:
    """Equal runs of at most so many rows: one, or an even number, so that two cores end at once."""
    count = -((first - stop) // most)
    size = -((first - stop) // (count + count % 2 * (count > 1) or 1)) or 1
    return [slice(low, min(low + size, stop)) for low in range(first, stop, size)]


def sum_rows(work: Callable[[slice], Sums], n_rows: int) -> list[float]:
    """The totals of several numbers that `work` gives for each run of rows."""
    return [float(sum(parts)) for parts in zip(*map_rows(work, n_rows), strict=True)]


@cache
def _chunk_pool(process: int) -> ThreadPoolExecutor:
    """One pool a process: threads do not survive a fork."""
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="chunks")


_blas = cache(ThreadpoolController)
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS on the calling thread, so that its sums do not depend on the number of cores.

    The limit is process-wide, so it is lifted only when the last concurrent caller leaves.
    """
    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit.enter_context(_blas().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.close()
