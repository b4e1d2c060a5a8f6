"""The life of one process: it does each piece of work that it is sent, until it is killed."""

import json
import os
import pickle
import resource
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from app.analyses import ANALYSES
from app.body import JSON
from app.datasets.convert import without_pandas
from app.datasets.disk import storage_fault
from app.errors import ServiceError
from app.execution import prepare
from app.http.logs import Fault, configure_logs, describe
from app.memory import keep_freed_memory
from app.processes.messages import SIZES, Call, OutOfMemory, head
from estimators.runner import Runner, one_blas_thread

_EXAMPLE = json.dumps(ANALYSES[0].request.model_json_schema()["examples"][0]).encode()


def serve(connection: socket.socket) -> None:
    lock, incoming = threading.Lock(), connection.makefile("rb")

    def send(kind: str, value: object) -> None:
        with lock:
            if not isinstance(value, bytes):
                connection.sendall(head((kind, value), 0))
            elif len(value) < 1 << 16:  # One write wakes the service once.
                connection.sendall(SIZES.pack(0, len(value)) + value)
            else:  # A long one is not worth its copy.
                connection.sendall(SIZES.pack(0, len(value)))
                connection.sendall(value)

    def do(n_pickled: int, n_body: int) -> None:
        try:
            # Both first, or after a failure the body would be read as the next message.
            pickled, body = incoming.read(n_pickled), incoming.read(n_body)
            result = pickle.loads(pickled)(Call(body, lambda news: send("news", news)))
        except Exception as error:
            send("error", _portable(error))
        else:
            send("result", result)

    with without_pandas(), one_blas_thread():  # Once, and not in each request.
        _settle_in()
        send("ready", os.getpid())
        while sizes := incoming.read(SIZES.size):
            do(*SIZES.unpack(sizes))


def _settle_in() -> None:
    configure_logs("warning")  # A library's warning must reach the log as JSON too.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would hold a user's data.
    with suppress(OSError):  # If Linux must kill for memory, it then spares the service.
        Path("/proc/self/oom_score_adj").write_text("1000")
    keep_freed_memory()
    no_datasets: Any = None
    prepare(ANALYSES[0], _EXAMPLE, JSON, no_datasets).run(Runner())  # Builds the lazy tables.


def _portable(error: Exception) -> Exception:
    if isinstance(error, ServiceError):
        return error
    if isinstance(error, MemoryError):
        return OutOfMemory()
    return storage_fault(error) or Fault(describe(error))
