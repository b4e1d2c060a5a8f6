"""The one error that bad input raises."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Literal

Kind = Literal["invalid", "missing", "too_large"]


class DataError(ValueError):
    """A fault in the input.

    `row` counts from 0 in the order that the caller gave the rows, and `column` within a matrix.
    They are kept apart from the message so that a caller can name a file's own row and column.
    `policy` is set where the fault shows with one policy of several.
    """

    def __init__(
        self,
        field: str,
        message: str,
        row: int | None = None,
        column: int | None = None,
        kind: Kind = "invalid",
    ) -> None:
        super().__init__(field, message, row, column, kind)
        self.field = field
        self.message = message
        self.row = row
        self.column = column
        self.kind = kind
        self.policy: str | None = None

    def __str__(self) -> str:
        index = "".join(f"[{i}]" for i in (self.row, self.column) if i is not None)
        owner = "" if self.policy is None else f"policy {self.policy!r}: "
        return f"{owner}{self.field}{index}: {self.message}"


def missing(field: str, message: str) -> DataError:
    return DataError(field, message, kind="missing")


@contextmanager
def naming(policy: str) -> Iterator[None]:
    """Lay any fault inside at this policy's door."""
    try:
        yield
    except DataError as error:
        error.policy = policy
        raise


def suggest(name: str, known: Iterable[str]) -> str:
    """A question to append to a message about an unknown name, if a known one is close."""
    lowered = {other.lower(): other for other in known}
    close = get_close_matches(name[:100].lower(), lowered, n=1)
    return f". Did you mean {lowered[close[0]]!r}?" if close else ""


def require(**rules: tuple[object, str]) -> None:
    """For each setting: whether it is sound, and what it must be."""
    for name, (holds, rule) in rules.items():
        if not holds:
            raise DataError(name, f"must {rule}")
