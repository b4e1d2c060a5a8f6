"""Gauges of memory."""

import threading
import tracemalloc
from contextlib import suppress

import psutil


def resident(process):
    return process.memory_info().rss


def anonymous(process):
    """Without the files that it maps. Needs Linux."""
    memory = process.memory_info()
    return memory.rss - memory.shared


def proportional(process):
    """Counts a page that several processes share once. Needs Linux."""
    return process.memory_full_info().pss


def megabytes(pid=None, gauge=resident):
    """Of a process and its children."""
    total, root = 0, psutil.Process(pid)
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):  # A child may end at any moment.
            total += gauge(process)
    return total / 1e6


def peak_megabytes(call, pid=None, gauge=resident):
    """How far a call raises them, sampled."""
    finished, samples = threading.Event(), [megabytes(pid, gauge)]

    def watch():
        while not finished.wait(0.003):
            samples.append(megabytes(pid, gauge))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        finished.set()
        watcher.join()
    return max(samples) - samples[0]


def allocated_megabytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
