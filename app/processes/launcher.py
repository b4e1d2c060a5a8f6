"""The process that forks the others. It loads their code, once for all, and computes nothing.

It is reached through an inherited socket, so it needs no temporary file. It leads a process group,
which it kills when the service has gone.
"""

import gc
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

ENVIRONMENT = {
    "PYTHONPATH": os.pathsep.join(sys.path),
    "PYTHONSAFEPATH": "1",  # The working directory may hold a user's own package named `app`.
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # Other pools hold on to freed memory.
    "JE_ARROW_MALLOC_CONF": "background_thread:false",  # A process that forks must have one thread.
    "HDF5_PLUGIN_PRELOAD": "::",  # A file may name a filter, but no library is loaded for it.
    "OPENBLAS_NUM_THREADS": "1",  # We thread above BLAS.
}


class Launcher:
    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._orders, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=theirs.fileno(),
                env=os.environ | ENVIRONMENT,
                start_new_session=True,  # Ctrl-C is for the service, which lets requests finish.
            )

    def launch(self) -> socket.socket:
        """The connection to a new process, which may not have begun yet."""
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(self._orders, [b"."], [theirs.fileno()])
            except ConnectionError:  # It was killed. The processes that it made work on.
                self._orders.close()
                self._start()
                socket.send_fds(self._orders, [b"."], [theirs.fileno()])
        return ours

    def close(self) -> None:
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._orders.close()


def _become_child(connection: socket.socket) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        import_module("app.processes.child").serve(connection)
    except ConnectionError:
        pass  # It was dismissed.
    except BaseException as error:
        import_module("app.http.logs").log_failure("process_failed", error)
    finally:
        os._exit(0)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A supervisor may send it to every process.
    # macOS does not survive a fork once NumPy is loaded, so there each process loads it for itself.
    if sys.platform == "linux":
        gc.disable()
        import_module("app.processes.preload")
        gc.freeze()  # Or a collection would write to every page that the processes share.
        gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps them.
    orders = socket.socket(fileno=sys.stdin.fileno())
    while descriptors := socket.recv_fds(orders, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection, suppress(OSError):
            if os.fork() == 0:
                orders.close()
                _become_child(connection)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
