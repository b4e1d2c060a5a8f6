"""Convert an upload in a process of its own.

A small Parquet or Arrow file can unpack to any size within one call of its reader, and a damaged
one can crash that reader. In a child with capped memory, either ends as a refusal. The server
also keeps its interpreter free for other requests, and gets all the memory back.

Importing the readers takes far longer than reading a small file. So a helper, started at the first
upload, imports them once, and forks a fresh child for each line of JSON that it is sent.
"""

import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from app.datasets.convert import convert, without_pandas
from app.datasets.errors import too_large, unreadable
from app.datasets.formats import FileKind
from app.errors import Problem, ServiceError

MAX_MEMORY_BYTES = 3 << 30
MAX_CPU_SECONDS = 3600
ENVIRONMENT = {
    "PYTHONPATH": str(Path(__file__).parents[2]),
    "PYTHONSAFEPATH": "1",  # The working directory may hold a user's own package named `app`.
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # Other pools reserve memory that the cap would count.
    "JE_ARROW_MALLOC_CONF": "background_thread:false",  # A process that forks must have one thread.
    "HDF5_PLUGIN_PRELOAD": "::",  # A file may name a filter, but no library is loaded for it.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}
CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE)
READERS = (
    "app.datasets.tables",
    "app.datasets.delimited",
    "app.datasets.records",
    "app.datasets.hdf5",
    "pyarrow.parquet",
)

# They end with this process, which holds their standard input open.
_idle: list[subprocess.Popen[bytes]] = []


class Conversion(BaseModel):
    """The arguments of `convert`."""

    file: Path
    kind: FileKind
    directory: Path
    max_bytes: int
    min_free_bytes: int


def convert_in_child(task: Conversion) -> None:
    helper = _take_helper()
    assert helper.stdin is not None
    assert helper.stdout is not None
    helper.stdin.write(task.model_dump_json().encode() + b"\n")
    helper.stdin.flush()
    refusal, _, code = helper.stdout.readline().partition(b"\t")
    _idle.append(helper)
    status = int(code) if code else helper.wait()
    if refusal:
        problem = Problem.model_validate_json(refusal)
        raise ServiceError(problem.status, problem.code, problem.detail)
    if -status in CRASHES:
        raise unreadable("The file is damaged, or has a part too large to read. Export it again.")
    if -status == signal.SIGKILL:  # By the kernel, for want of memory or time.
        raise _too_hungry()
    if status:
        raise RuntimeError(f"The conversion ended with status {status}.")


def _take_helper() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (helper := _idle.pop()).poll() is not None:
            helper.communicate()
        return helper
    return subprocess.Popen(
        [sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | ENVIRONMENT,
        start_new_session=True,  # Ctrl-C is for the server, which lets requests finish.
    )


def _too_hungry() -> ServiceError:
    return too_large(
        f"Reading the file takes more than {MAX_MEMORY_BYTES >> 30} GiB of memory, or more than "
        f"{MAX_CPU_SECONDS // 60} minutes. Write it in smaller batches, or with fewer columns."
    )


def _exit_with_server() -> None:
    os.read(sys.stdin.fileno(), 1)  # The server is waiting, so this returns when it has gone.
    os._exit(1)


def _cap(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(limit, (value, value))


def _convert(line: bytes) -> None:
    threading.Thread(target=_exit_with_server, daemon=True).start()
    if sys.platform == "linux":
        _cap(resource.RLIMIT_DATA, MAX_MEMORY_BYTES)
    _cap(resource.RLIMIT_CPU, MAX_CPU_SECONDS)
    _cap(resource.RLIMIT_CORE, 0)
    try:
        convert(**dict(Conversion.model_validate_json(line)))
    except (ServiceError, MemoryError) as error:
        refusal = error if isinstance(error, ServiceError) else _too_hungry()
        os.write(sys.stdout.fileno(), refusal.problem.model_dump_json().encode())


def main() -> None:
    """The reply to a task is one line: the child's refusal if any, a tab, and its exit status."""
    for name in READERS:
        import_module(name)
    for line in sys.stdin.buffer:
        if (child := os.fork()) == 0:
            _convert(line)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), b"\t%d\n" % status)


if __name__ == "__main__":
    with without_pandas():
        main()
