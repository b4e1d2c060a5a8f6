"""Unpack a file, hand it to its format's reader, and turn that reader's errors into refusals."""

import codecs
import glob
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from app.datasets.disk import CHUNK_BYTES, Budget, is_disk_full
from app.datasets.errors import NAME_THE_CHARSET, unreadable
from app.datasets.formats import FORMATS, TEXT_FORMATS, FileKind
from app.datasets.manifest import StoredColumn
from app.errors import ServiceError

# Text is taken in pieces that stay in the processor's cache.
TEXT_CHARS = 1 << 18


def read_columns(file: Path, kind: FileKind, scratch: Path, budget: Budget) -> list[StoredColumn]:
    """Write a file's columns into `budget.directory`."""
    with unpacked(file, kind, scratch, budget) as plain:
        if kind.format == "npz":
            from app.datasets.npz import read_npz

            return read_npz(plain, budget)
        if kind.format == "hdf5":
            from app.datasets.hdf5 import read_hdf5

            return read_hdf5(plain, budget)
        from app.datasets.tables import read_table

        return read_table(plain, kind, scratch, budget)


@contextmanager
def unpacked(file: Path, kind: FileKind, scratch: Path, budget: Budget) -> Iterator[Path]:
    """The file, not compressed and, if it is text, as UTF-8 with plain line ends. Whatever fails
    in reading it is a refusal.
    """
    try:
        if kind.compression or kind.format in TEXT_FORMATS:
            file = _unpack(file, kind, scratch / "plain", replace(budget))
        yield file
    except UnicodeError as error:
        if kind.format not in TEXT_FORMATS:
            raise unreadable("The file has a name or a text that is not valid Unicode.") from error
        raise unreadable(
            f"The file is not {kind.encoding or 'UTF-8'} text ({str(error).rpartition(': ')[2]}). "
            f"{NAME_THE_CHARSET}. If the file is compressed, name its Content-Encoding."
        ) from error
    except (ServiceError, MemoryError, ImportError, AttributeError):
        raise
    except Exception as error:  # Between them, the readers raise a dozen types for a damaged file.
        if is_disk_full(error):
            raise
        name = FORMATS[kind.format][0] + (f" in {kind.compression}" if kind.compression else "")
        raise unreadable(f"The file cannot be read as {name}: {_cause(error, file)}") from error


def _cause(error: Exception, file: Path) -> str:
    """The reader's own words, without our paths or its advice on options that nobody can set."""
    text = re.sub(rf"""( in)?( file)? ?["']?{re.escape(str(file))}["']?,?""", "", str(error))
    text = re.split(r"Possible (fix|solution|Solution)|The search space|\n\nLINE|Try ", text)[0]
    if "maximum_object_size" in text:
        return "a record is larger than 16 MiB. Send one record for each step."
    text = re.sub(r"(Original Line: .{60}).+", r"\1…", text)
    # DuckDB names the JSON record after the one at fault.
    text = re.sub(r"in (record/value|line) (\d+)", lambda at: f"of record {int(at[2]) - 1}", text)
    return " ".join(text.removeprefix("Invalid Input Error:").split())[:400]


def _open(file: Path, compression: str | None) -> io.BufferedReader:
    if compression is None:
        return file.open("rb")
    import pyarrow as pa

    return io.BufferedReader(pa.input_stream(file, compression))


def _unpack(file: Path, kind: FileKind, target: Path, budget: Budget) -> Path:
    # DuckDB would take a name such as log[1].csv for a glob.
    if not (kind.compression or glob.has_magic(str(file.absolute()))) and _is_plain(file, kind):
        budget.require(file.stat().st_size)
        return file.absolute()
    with _open(file, kind.compression) as source, target.open("wb") as plain:
        chunks = iter(lambda: source.read(CHUNK_BYTES), b"")
        if kind.format in TEXT_FORMATS:
            # A byte that does not decode becomes U+FFFD, which spoils only its own cell. `as_is`
            # would take that for a label, so it allows none.
            errors = "strict" if kind.as_is else "replace"
            text = io.TextIOWrapper(source, _encoding(source, kind), errors)
            chunks = iter(lambda: text.read(TEXT_CHARS).replace("\ufeff", "").encode(), b"")
        for chunk in chunks:
            budget.spend(len(chunk))
            plain.write(chunk)
    return target


def _is_plain(file: Path, kind: FileKind) -> bool:
    """Whether unpacking would change nothing. To look takes a tenth of the time of a copy."""
    with file.open("rb") as source, suppress(UnicodeDecodeError):
        if codecs.lookup(_encoding(source, kind)).name == "utf-8":
            chunks = codecs.iterdecode(iter(lambda: source.read(TEXT_CHARS), b""), "utf-8")
            return not any("\r" in chunk or "\ufeff" in chunk for chunk in chunks)
    return False


def _encoding(source: io.BufferedReader, kind: FileKind) -> str:
    head = source.peek(16)[:16]
    encoding = kind.encoding or json.detect_encoding(head)
    if encoding == "utf-8" and re.search(rb"[\x01-\x08\x1f]", head):
        raise UnicodeError("it begins with control characters")
    return encoding
