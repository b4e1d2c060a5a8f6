"""Logs as one JSON object a line. They hold IDs, counts and times, and never a user's data."""

import json
import logging
import traceback
from datetime import UTC, datetime

_logger = logging.getLogger("ope")


def log(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    _logger.log(level, event, extra={"fields": fields})


def log_failure(event: str, error: BaseException, **fields: object) -> None:
    _logger.error(event, exc_info=error, extra={"fields": fields})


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


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line |= describe(record.exc_info[1])
        return json.dumps(line)


def configure_logs(level: str) -> None:
    """Send our lines from `level` up, and the libraries' warnings, to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())
