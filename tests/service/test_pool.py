"""The pool on its own, with work whose memory is known."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing, suppress
from functools import partial

import psutil
import pytest

from app.errors import ServiceError
from app.http.logs import Fault, describe
from app.processes.launcher import Launcher
from app.processes.messages import LONG, SLOW, OutOfMemory, ProcessDied
from app.processes.pool import Cap, Pool
from tests.support import chores
from tests.support.server import ROOT, is_gone, wait_until

MEGABYTE = 1 << 20
ROOMY = Cap(1 << 40)
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")


@pytest.fixture(scope="module")
def pool():
    with closing(Launcher()) as launcher, asyncio.Runner() as runner:
        with closing(Pool(launcher, runner.get_loop(), 400 * MEGABYTE)) as made:
            runner.run(made.start())
            yield made
        runner.run(asyncio.sleep(0))  # In which its connections close.


def run(pool, work, cap=ROOMY, **options):
    return pool.loop.run_until_complete(pool.run(work, cap, **options))


@pytest.mark.parametrize("size", [0, 1, 1 << 16, 5 * MEGABYTE + 1])
def test_bytes_go_there_and_back(pool, size):
    body = os.urandom(size)
    assert run(pool, chores.echo, body=[body[:7], bytearray(body[7:])]) == body


def test_a_process_serves_again_unless_it_must_not(pool):
    assert run(pool, chores.pid) == run(pool, chores.pid)
    assert len({run(pool, chores.pid, reuse=False) for _ in range(4)}) == 4


def test_each_way_to_fail(pool):
    with pytest.raises(ServiceError) as refusal:
        run(pool, partial(chores.fail, ServiceError(422, "bad", "No.", row=3, headers={"a": "b"})))
    assert (refusal.value.problem.row, refusal.value.headers) == (3, {"a": "b"})
    with pytest.raises(Fault) as fault:
        run(pool, partial(chores.fail, ValueError("patient-4711")))
    said = str(describe(fault.value))
    assert ("ValueError" in said, "chores.py" in said, "patient" in said) == (True, True, False)
    with pytest.raises(OutOfMemory):
        run(pool, partial(chores.fail, MemoryError()))
    with pytest.raises(ProcessDied):
        run(pool, chores.crash)


def test_work_that_cannot_be_loaded_leaves_its_process_fit_for_the_next(pool):
    pid = run(pool, chores.pid)
    with pytest.raises(Fault):
        run(pool, chores.Unloadable(), body=[b"a body" * 10])
    assert run(pool, chores.pid) == pid


def test_work_that_a_dying_process_never_read_goes_to_another(pool):
    os.kill(pid := run(pool, chores.pid), signal.SIGSTOP)
    wait_until(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)
    pool.loop.call_later(0.05, os.kill, pid, signal.SIGKILL)
    assert run(pool, chores.pid) != pid


def test_work_is_found_to_be_long_without_saying_so(pool):
    async def hear(news):
        if news != SLOW:
            raise LookupError(news)

    with pytest.raises(LookupError, match=LONG):
        run(pool, chores.spin, hear=hear)


@linux
def test_one_alone_past_its_cap(pool):
    with pytest.raises(OutOfMemory) as error:
        run(pool, partial(chores.hold, 120 * MEGABYTE, 60), Cap(100 * MEGABYTE))
    assert not error.value.crowded


@linux
def test_work_is_not_charged_for_what_earlier_work_left_behind(pool):
    run(pool, partial(chores.litter, 30 * MEGABYTE))
    assert run(pool, partial(chores.hold, 1, 0.1), Cap(20 * MEGABYTE)) == 1


@linux
def test_what_resting_processes_keep_gives_way_to_work_that_needs_the_room(pool):
    async def crowd():
        large = partial(chores.hold, 375 * MEGABYTE, 0.1)
        await pool.run(partial(chores.litter, 35 * MEGABYTE), ROOMY)
        littered = psutil.Process(await pool.run(chores.pid, ROOMY))
        await pool.run(large, ROOMY, reuse=False)  # Which takes the process that rested longest.
        return littered

    littered = pool.loop.run_until_complete(crowd())
    wait_until(lambda: is_gone(littered), 1)


@linux
def test_work_that_is_committing_is_not_killed_for_memory(pool):
    assert run(pool, partial(chores.commit, 60 * MEGABYTE), Cap(20 * MEGABYTE)) == 60 * MEGABYTE


@linux
@pytest.mark.parametrize("caps", [[Cap(300 * MEGABYTE)] * 3, [Cap(1 << 40) for _ in range(3)]])
def test_of_those_that_do_not_fit_together_the_youngest_large_one_gives_way(pool, caps):
    async def crowd():
        tasks = []
        for megabytes, cap in zip((220, 220, 1), caps, strict=True):
            holding = asyncio.Event()

            async def hear(news, holding=holding):
                if news == "began":
                    holding.set()

            work = partial(chores.hold, megabytes * MEGABYTE, 60)
            tasks.append(asyncio.create_task(pool.run(work, cap, hear=hear)))
            await holding.wait()
        done, going_on = await asyncio.wait(tasks, return_when="FIRST_COMPLETED")
        await asyncio.sleep(0.1)
        assert done == {tasks[1]}
        assert tasks[1].exception().crowded
        assert all(task.cancel() for task in going_on)
        await asyncio.wait(going_on)

    pool.loop.run_until_complete(crowd())


@linux
def test_no_analysis_imports_a_library_during_a_request(pool):
    assert not {name.partition(".")[0] for name in run(pool, chores.imports)} & {"scipy", "sklearn"}


def test_a_pool_that_can_start_no_process_says_so_until_it_can(pool, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Launcher, "launch", lambda _: hung_up())
        for _ in range(5):  # Until the warm ones are used up.
            with suppress(ProcessDied):
                run(pool, chores.pid, reuse=False)
        with pytest.raises(ProcessDied):
            pool.loop.run_until_complete(pool.check())
    pool.loop.run_until_complete(pool.check())
    assert run(pool, chores.pid)


def hung_up():
    ours, theirs = socket.socketpair()
    theirs.close()
    return ours


def test_on_macos_nothing_is_loaded_before_a_fork():
    """With no order to wait for, the launcher goes straight to killing its group."""
    script = (
        "import os, socket, sys; from app.processes import launcher; sys.platform = 'darwin';"
        "os.dup2(socket.socketpair()[0].detach(), 0);"
        "os.killpg = lambda *_: print('numpy' in sys.modules); launcher.main()"
    )
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout == "False\n"
