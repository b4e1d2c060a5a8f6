"""Runs each piece of work in a warm process, and kills that process if the work must end.

Memory is measured from outside, not refused from within. A refused allocation makes OpenBLAS spin
and other libraries crash, and a limit on each process could not bound several together.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from app.processes.launcher import Launcher
from app.processes.messages import COMMITTING, LONG, SLOW, Blocks, Call, OutOfMemory, ProcessDied
from app.processes.process import Process

LOOK_SECONDS = 0.02
LONG_CPU_SECONDS = 0.1
LONG_WALL_SECONDS = 2  # For work that waits, as on a slow disk.
N_WARM = 2
# Freed memory makes the next request quicker. Resting processes may keep this much together,
# and after `REST_SECONDS` only the warm ones stay, with at most `LEAN_BYTES` together.
KEPT_BYTES = 512 << 20
REST_SECONDS = 3
LEAN_BYTES = 64 << 20

Work = Callable[[Call], Any]
Hear = Callable[[Any], Awaitable[None]]


@dataclass(frozen=True, eq=False)
class Cap:
    """The memory that all work under this one object may take together."""

    n_bytes: int


_SPARED = Cap(0)  # Stands for the cap of work that is `COMMITTING`.


class Pool:
    """It belongs to `loop`. It limits no count of processes: its callers do."""

    def __init__(self, launcher: Launcher, loop: asyncio.AbstractEventLoop, max_bytes: int) -> None:
        self.loop, self._launcher, self.max_bytes = loop, launcher, max_bytes
        self._resting: list[Process] = []  # The last was used last.
        self._busy: dict[Process, Cap] = {}  # The last began last.
        self._closed = self._broken = False

    async def start(self) -> None:
        """Wait until work can begin at once."""
        self._refill()
        try:
            for process in self._resting:
                await process.ready()
        except Process.GONE:
            raise OSError("its processes die as they begin. The log has the cause.") from None
        self._trim()

    async def check(self) -> None:
        """Raises `ProcessDied` for as long as no process can be started."""
        if self._broken:
            self._release(await self._take(True, self.max_bytes), keep=True)

    def close(self) -> None:
        self._closed = True
        for process in (*self._resting, *self._busy):
            process.kill()

    async def run(
        self,
        work: Work,
        cap: Cap,
        body: Blocks = (),
        hear: Hear | None = None,
        reuse: bool = True,
    ) -> Any:
        """The result of `work`; bytes come back as a view. To kill it, cancel this call.

        Raises the work's `ServiceError`, a `Fault` for any other, `OutOfMemory` or `ProcessDied`.
        """
        for _ in range(N_WARM + 1):
            try:
                return await self._run_once(work, cap, body, hear, reuse)
            except ConnectionError:
                continue  # It died with the work unread.
        raise ProcessDied

    async def _run_once(
        self, work: Work, cap: Cap, body: Blocks, hear: Hear | None, reuse: bool
    ) -> Any:
        process, keep = await self._take(reuse, cap.n_bytes // 4), False
        self._busy[process], process.n_bytes_before = cap, process.n_bytes
        try:
            await process.connection.send(work, body)
            self._refill()
            kind, value = await self._follow(process, hear)
            keep = reuse and not isinstance(value, OutOfMemory)
        except ConnectionError:
            raise
        except Process.GONE:
            raise ProcessDied from None
        finally:
            del self._busy[process]
            self._release(process, keep)
        if kind == "error":
            raise value
        return value

    async def _take(self, warmest: bool, most_bytes: int) -> Process:
        """Passes over one that died at rest, or that holds over `most_bytes` from earlier work."""
        n_failures = 0
        while n_failures < 2:
            if lean := [each for each in self._resting if each.n_bytes <= most_bytes]:
                self._resting.remove(process := lean[-1 if warmest else 0])
            else:
                process, n_failures = Process(self._launcher.launch()), n_failures + 1
            try:
                await process.ready()
            except BaseException as error:
                process.kill()
                if not isinstance(error, Process.GONE):
                    raise
            else:
                self._broken = False
                return process
        self._broken = True
        raise ProcessDied

    async def _follow(self, process: Process, hear: Hear | None) -> tuple[str, Any]:
        """Its last message. Quick work ends before the first look, and so pays for none."""
        long_at, long_cpu, looked = self.loop.time() + LONG_WALL_SECONDS, math.inf, False
        while True:
            kind, value = await process.connection.receive(LOOK_SECONDS)
            if kind in ("result", "error"):
                if looked:
                    process.measure()
                return kind, value
            looked = True
            if value == COMMITTING:
                self._busy[process] = _SPARED
            self._check_memory(process)
            if hear and kind == "news":
                await hear(value)
            elif hear and long_at < math.inf:
                long_cpu = min(long_cpu, (cpu := process.cpu_seconds()) + LONG_CPU_SECONDS)
                if cpu >= long_cpu or self.loop.time() >= long_at:
                    long_at = math.inf
                await hear(SLOW if long_at < math.inf else LONG)

    def _check_memory(self, process: Process) -> None:
        """Past a cap, the youngest work that has taken a quarter of an equal share gives way.

        So small work is spared, and of several large ones the oldest can finish.
        """
        process.measure()
        if (cap := self._busy[process]) is _SPARED:
            return
        if process.n_bytes > min(cap.n_bytes, self.max_bytes):
            raise OutOfMemory
        self._make_room()
        peers = [each for each, its in self._busy.items() if its is cap]
        everyone = [each for each, its in self._busy.items() if its is not _SPARED]
        for group, most in ((peers, cap.n_bytes), (everyone, self.max_bytes)):
            if sum(each.n_bytes for each in group) > most:
                least = most / len(group) / 4
                large = [each for each in group if each.n_bytes - each.n_bytes_before > least]
                if process is (large or group)[-1]:
                    raise OutOfMemory(crowded=True)

    def _make_room(self) -> None:
        """What resting processes keep counts against `max_bytes` too, and is given up first."""
        if sum(each.n_bytes for each in (*self._busy, *self._resting)) > self.max_bytes:
            for process in [each for each in self._resting if each.n_bytes > 0]:
                self._resting.remove(process)
                process.kill()
            self._refill()

    def _release(self, process: Process, keep: bool) -> None:
        held = process.n_bytes + sum(each.n_bytes for each in self._resting)
        if keep and held <= min(KEPT_BYTES, self.max_bytes / 8):
            process.rested_at = self.loop.time()
            self._resting.append(process)
        else:
            process.kill()
            self.loop.call_soon(self._refill)

    def _refill(self) -> None:
        while not self._closed and len(self._resting) < max(1, N_WARM - len(self._busy)):
            self._resting.insert(0, Process(self._launcher.launch()))

    def _trim(self) -> None:
        self.loop.call_later(1, self._trim)
        room = LEAN_BYTES
        for place, process in enumerate(self._resting[::-1]):
            # Under load, `_refill` would at once replace the spare, which has never worked.
            is_spare = self._busy and not process.rested_at
            if is_spare or self.loop.time() - process.rested_at < REST_SECONDS:
                continue
            if place < N_WARM and process.is_lean(room):
                room -= process.n_bytes
            else:
                self._resting.remove(process)
                process.kill()
        self._refill()
