"""Logs as one JSON object a line. They hold IDs, counts and times, and never a user's data."""

import json
import logging
import sys
import time
import traceback
from contextlib import suppress
from functools import lru_cache

_logger = logging.getLogger("ope")


def log(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    """Writes the line itself, as a `LogRecord` would cost a small request a tenth of its time."""
    if _logger.isEnabledFor(level):
        with suppress(OSError):  # A full disk or a closed pipe must not fail the work.
            sys.stderr.write(_line(time.time(), level, _logger.name, event, fields) + "\n")


def log_failure(event: str, error: BaseException, **fields: object) -> None:
    log(event, logging.ERROR, **fields, **describe(error))


class Fault(Exception):
    """An unforeseen error in another process. Its one argument is what `describe` gave there."""


def describe(error: BaseException) -> dict[str, object]:
    """An exception's type and frames. Its message is left out, as it may quote the data."""
    if isinstance(error, Fault):
        return dict(error.args[0])
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "frames": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


def _line(when: float, level: int, logger: str, event: str, fields: dict[str, object]) -> str:
    start = {
        "time": f"{_second(int(when))}.{int(when % 1 * 1000):03}+00:00",
        "level": logging.getLevelName(level).lower(),
        "logger": logger,
        "event": event,
    }
    return json.dumps(start | fields)


@lru_cache(1)
def _second(when: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(when))


class JsonFormatter(logging.Formatter):
    """For the libraries' lines."""

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info and record.exc_info[1]
        fields = describe(error) if error else {}
        return _line(record.created, record.levelno, record.name, record.getMessage(), fields)


def configure_logs(level: str) -> None:
    """Send our lines from `level` up, and the libraries' warnings, to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())
