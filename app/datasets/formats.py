"""The kinds of file that can be read, as a Content-Type or a suffix names them."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from app.datasets.errors import quote
from app.errors import ServiceError

Format = Literal[
    "csv", "tsv", "xlsx", "jsonl", "json", "parquet", "arrow", "feather", "npz", "hdf5", "vw",
    "dsjson", "tar",
]  # fmt: skip
Decimal = Literal["point", "comma"]
Quotes = Literal["doubled", "backslash", "none"]

TEXT_FORMATS = ("csv", "tsv", "jsonl", "json", "vw", "dsjson")
# Those whose cells a person may have typed.
SHEETS = ("csv", "tsv", "xlsx")
# Each format's name, media types and suffixes.
FORMATS: dict[Format, tuple[str, str, str]] = {
    "csv": ("CSV", "text/csv", ".csv .txt"),
    "tsv": ("TSV", "text/tab-separated-values", ".tsv"),
    "xlsx": (
        "an Excel workbook",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        ".xlsx",
    ),
    "jsonl": ("JSON Lines", "application/x-ndjson application/jsonl", ".jsonl .ndjson"),
    "json": ("JSON", "application/json", ".json"),
    "parquet": ("Parquet", "application/vnd.apache.parquet", ".parquet"),
    "arrow": ("an Arrow stream", "application/vnd.apache.arrow.stream", ".arrows"),
    "feather": ("an Arrow file", "application/vnd.apache.arrow.file", ".arrow .feather"),
    "npz": ("a NumPy archive", "application/x-npz", ".npz"),
    "hdf5": ("HDF5", "application/x-hdf5", ".h5 .hdf5"),
    "vw": ("Vowpal Wabbit text", "text/x-vowpal-wabbit", ".vw"),
    "dsjson": ("DSJSON", "application/x-dsjson", ".dsjson"),
    "tar": ("a tar archive", "application/x-tar", ".tar"),
}
MEDIA_TYPES = {type: format for format, row in FORMATS.items() for type in row[1].split()}
SUFFIXES = {suffix: format for format, row in FORMATS.items() for suffix in row[2].split()}
# The values are PyArrow's names for the codecs.
CONTENT_ENCODINGS = {"identity": None, "gzip": "gzip", "bzip2": "bz2", "zstd": "zstd"}
COMPRESSED_SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


@dataclass(frozen=True)
class FileKind:
    """What the sender says of a file."""

    format: Format
    compression: str | None = None
    encoding: str | None = None  # UTF-8, or what a byte-order mark says.
    decimal: Decimal = "point"
    skip_rows: int = 0
    quotes: Quotes = "doubled"
    sheet: str | None = None
    as_is: bool = False


def kind_of_upload(content_type: str, content_encoding: str) -> FileKind:
    media_type = content_type.partition(";")[0].strip().lower()
    charset = re.search(r';\s*charset="?([^";]*)', content_type.lower())
    content_encoding = content_encoding.lower()
    if media_type not in MEDIA_TYPES:
        raise _unsupported("The Content-Type", media_type, list(MEDIA_TYPES))
    if content_encoding not in CONTENT_ENCODINGS:
        raise _unsupported("The Content-Encoding", content_encoding, list(CONTENT_ENCODINGS))
    compression = CONTENT_ENCODINGS[content_encoding]
    return FileKind(MEDIA_TYPES[media_type], compression, _known(charset[1] if charset else None))


def kind_of_file(path: PurePath, encoding: str | None) -> FileKind:
    compression = COMPRESSED_SUFFIXES.get(path.suffix.lower())
    suffix = (path.with_suffix("") if compression else path).suffix.lower()
    if suffix not in SUFFIXES:
        raise _unsupported("The suffix", suffix, list(SUFFIXES))
    return FileKind(SUFFIXES[suffix], compression, _known(encoding))


def _known(encoding: str | None) -> str | None:
    try:
        "a".encode("utf-8" if encoding is None else encoding, "backslashreplace")
    except (LookupError, ValueError):
        raise _unsupported(
            "The charset", str(encoding), ["utf-8", "utf-16", "cp1252", "…"]
        ) from None
    return encoding


def _unsupported(what: str, given: str, known: list[str]) -> ServiceError:
    detail = f"{what} {quote(given)} cannot be read. Use one of: {', '.join(known)}."
    return ServiceError(415, "unsupported_media_type", detail)
