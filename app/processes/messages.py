"""What passes between the service and a process: a small pickle, and bytes that are not copied."""

import pickle
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

# The sizes of a message's pickle and of its bytes. A result that is bytes has no pickle.
SIZES = struct.Struct("!QQ")
# The news that work has not ended at once, and that it is long. It may say the latter itself,
# and otherwise its CPU time does.
SLOW, LONG = "slow", "long"
# The news that work begins a last, small step that must not be repeated. It is then not killed for
# memory, as its caller would be told to try again.
COMMITTING = "committing"
# A body, in blocks. Freeing half a gigabyte at once would stop the event loop for 50 ms or more.
Blocks = Sequence[bytes | bytearray]


def size_of(body: Blocks) -> int:
    return sum(map(len, body))


@dataclass(frozen=True)
class Call:
    """What a piece of work is given. It may `say` news to whoever waits for it."""

    body: bytes
    say: Callable[[object], None]


class OutOfMemory(Exception):
    """`crowded` tells that the work might have fitted, had it been alone."""

    def __init__(self, crowded: bool = False) -> None:
        self.crowded = crowded


class ProcessDied(Exception):
    """It crashed, or someone else killed it."""


class Frozen:
    """Work that is sent again and again, and so is pickled once here and read once there."""

    def __init__(self, work: Callable[[Call], Any]) -> None:
        self._work = work
        self.pickled = pickle.dumps(self)

    def __call__(self, call: Call) -> Any:
        return self._work(call)

    def __reduce__(self) -> tuple[object, ...]:
        return _thaw, (pickle.dumps(self._work),)


@cache
def _thaw(pickled: bytes) -> Any:
    return pickle.loads(pickled)


def head(message: object, n_bytes: int) -> bytes:
    """All that comes before the bytes."""
    pickled = message.pickled if isinstance(message, Frozen) else pickle.dumps(message)
    return SIZES.pack(len(pickled), n_bytes) + pickled
