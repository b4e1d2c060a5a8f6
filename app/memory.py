"""How much memory there is to share out, and how a process reuses its own."""

from contextlib import suppress
from pathlib import Path

# Where a container's limit shows, under cgroups 2 and 1.
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# What the service takes at rest: the API and the code that its processes share.
RESTING_BYTES = 400 << 20
LEAST_CAP = 64 << 20


def share_of_memory(fraction: float) -> int:
    """This much of what the machine, or the container if it has less, leaves for work."""
    import psutil  # `ope --help` loads this module.

    memory = psutil.virtual_memory().total
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # Without a limit, the file is missing or says "max".
            memory = min(memory, int(Path(path).read_text()))
    return max(LEAST_CAP, int(fraction * (memory - RESTING_BYTES)))


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps twice as much for reuse (see mallopt(3)).

    Otherwise each request's arrays are handed back and faulted in again, a third of its time.
    """
    bytes(31 << 20)
