"""Wall time. The peers' interpreter imports this too, so both sides of a ratio are timed alike."""

import statistics
import time


def timed(call):
    """The seconds of one call, and its result."""
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def seconds(call, budget=2.0, most=15):
    """The median time of a call. Where it is short, a first call warms up and does not count."""
    times = []
    while len(times) <= most and sum(times) < budget:
        times.append(timed(call)[0])
    return statistics.median(times[1:] or times)
