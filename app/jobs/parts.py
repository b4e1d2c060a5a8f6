"""A long bootstrap, cut into parts that are saved as they finish and that workers can share.

The job's own process computes the parts from first to last, and skips any that it finds saved.
Idle workers help from the last backwards. Nobody waits for anybody, so a helper that dies costs
nothing, and a job that restarts loses only the part that it was on.
"""

import hashlib
import io
import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from app.datasets.disk import write_whole
from estimators.arrays import Floats
from estimators.runner import Runner, one_blas_thread

MIN_PARTS, MAX_PARTS = 3, 128
# A helper must first repeat all the work before the bootstrap, so a part is this much longer.
PART_TO_SETUP = 10
LOOK_SECONDS = 0.1


@dataclass(frozen=True)
class Part:
    """Blocks `start` to `stop` of the analysis's `call`-th run of blocks."""

    call: int
    digest: str
    start: int
    stop: int

    @property
    def name(self) -> str:
        return f"{self.digest}-{self.start}-{self.stop}"


class PartDone(BaseException):
    """Ends a helper's run of the analysis, whatever the analysis catches."""


class _SavedElsewhere(Exception):
    pass


def _warm_seconds(work: Callable[[int], Floats], block: int) -> float:
    """A new process's first blocks fault in their memory, and so take several times too long."""
    times: list[float] = []
    with one_blas_thread():
        while len(times) < 4 and sum(times) < LOOK_SECONDS:
            started = time.thread_time()
            work(block)
            times.append(time.thread_time() - started)
    return min(times)


@dataclass(frozen=True, kw_only=True)
class SplitRunner(Runner):
    """Gives the rows that `Runner` gives. With `only`, it saves that part and raises `PartDone`."""

    folder: Path
    part_seconds: float
    offer: Callable[[list[Part]], None]
    only: Part | None = None
    calls: Iterator[int] = field(default_factory=itertools.count)  # Shared by all stages.
    began: float = field(default_factory=time.process_time)

    def run_blocks(self, work: Callable[[int], Floats], blocks: range) -> Floats:
        call = next(self.calls)
        if self.only and call == self.only.call:
            if self._probe(call, work, blocks)[1] == self.only.digest:
                self._compute(self.only, work, blocks, lambda fraction: None)
            raise PartDone
        if len(blocks) < 8 * self.threads:
            return super().run_blocks(work, blocks)
        started = time.thread_time()
        first, digest = self._probe(call, work, blocks)
        block_seconds = time.thread_time() - started
        if len(blocks) * block_seconds >= MIN_PARTS * self.part_seconds:
            block_seconds = _warm_seconds(work, blocks[0])
        size = self._part_size(digest, len(blocks), block_seconds)
        if size is None:
            return np.concatenate([first, super().run_blocks(work, blocks[1:])])
        starts = range(1, len(blocks), size)
        parts = [Part(call, digest, start, min(start + size, len(blocks))) for start in starts]
        self._compute_all(parts, work, blocks)
        saved = [np.load(self._path(part), mmap_mode="r") for part in parts]
        return np.concatenate([first, *saved])

    @staticmethod
    def _probe(call: int, work: Callable[[int], Floats], blocks: range) -> tuple[Floats, str]:
        """The first block, and a digest of it that names the parts.

        Another release, or a processor that rounds differently, makes another digest, so its
        parts are never mixed with ours.
        """
        with one_blas_thread():
            first = work(blocks[0])
        return first, hashlib.sha256(first.tobytes() + f"{call} {blocks}".encode()).hexdigest()[:16]

    def _part_size(self, digest: str, n_blocks: int, block_seconds: float) -> int | None:
        """Blocks in a part, or None for a short run. A restart keeps the size first chosen."""
        chosen = self.folder / f"{digest}.size"
        if not chosen.exists():
            seconds = max(self.part_seconds, PART_TO_SETUP * (time.process_time() - self.began))
            n_parts = min(MAX_PARTS, int(n_blocks * block_seconds / seconds))
            if n_parts < MIN_PARTS:
                return None
            write_whole(chosen, b"%d" % math.ceil(n_blocks / n_parts))
        return int(chosen.read_bytes())

    def _compute_all(self, parts: list[Part], work: Callable[[int], Floats], blocks: range) -> None:
        def missing() -> list[Part]:
            names = {path.stem for path in self.folder.iterdir()}
            return [part for part in parts if part.name not in names]

        def report(fraction: float) -> None:
            self.progress(min(1, (len(parts) - len(missing()) + fraction) / len(parts)))

        self.offer(missing()[:0:-1])
        while todo := missing():
            self._compute(todo[0], work, blocks, report)

    def _compute(
        self,
        part: Part,
        work: Callable[[int], Floats],
        blocks: range,
        report: Callable[[float], None],
    ) -> None:
        """Save the part, or give it up as soon as someone else has."""
        path, next_look = self._path(part), 0.0

        def look(fraction: float) -> None:
            nonlocal next_look
            if time.monotonic() > next_look:
                next_look = time.monotonic() + LOOK_SECONDS
                if path.exists():
                    raise _SavedElsewhere
                report(fraction)

        with suppress(_SavedElsewhere):
            look(0)
            rows = Runner(look, self.threads).run_blocks(work, blocks[part.start : part.stop])
            content = io.BytesIO()
            np.save(content, rows)
            write_whole(path, content.getvalue())

    def _path(self, part: Part) -> Path:
        return self.folder / f"{part.name}.npy"
