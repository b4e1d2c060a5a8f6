"""What is sent: a request as JSON or as an archive of arrays, and a log to store."""

import glob
import io
import json
import os
import re
import tarfile
import tempfile
import unicodedata
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import IO, Any

import numpy as np

from ope_client.arrays import (
    Array,
    column_array,
    feature_table,
    field_array,
    list_parts,
    time_order,
    uneven_lists,
)
from ope_client.errors import InputError, bad_data
from ope_client.records import Record

NPZ = "application/x-npz"
MEDIA_TYPES = {
    **dict.fromkeys((".csv", ".txt"), "text/csv"),
    **dict.fromkeys((".h5", ".hdf5"), "application/x-hdf5"),
    **dict.fromkeys((".jsonl", ".ndjson"), "application/x-ndjson"),
    **dict.fromkeys((".arrow", ".feather"), "application/vnd.apache.arrow.file"),
    ".json": "application/json",
    ".parquet": "application/vnd.apache.parquet",
    ".arrows": "application/vnd.apache.arrow.stream",
    ".npz": NPZ,
    ".tsv": "text/tab-separated-values",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".vw": "text/x-vowpal-wabbit",
    ".dsjson": "application/x-dsjson",
    ".tar": "application/x-tar",
}
CONTENT_ENCODINGS = {".gz": "gzip", ".bz2": "bzip2", ".zst": "zstd"}
# A list of text may name columns, which the service looks for only in JSON.
MAX_NAMES = 10_000
_LISTS = ("candidates", "action_group", "scores", "probabilities")
_NESTED = ("evaluation_policy", "behavior_policy", "logger_pscore", "on", *_LISTS)
# Other tools' names for our fields, and names of what the service holds the episodes against.
_TELLING = re.compile(
    r"rewards|logger_pscore\..*|obs(ervations?)?|(infos\.)?(pscore|action_(probs?|logp|log_probs))"
    r"|(is_?)?(dones?|termina(ls?|teds?|tions)|first|last)|.*(trunc|censor|timed?.?out|time.?limit).*"
    r"|episode_(terminals|ends?|starts?)"
)
# Of these, words are sent too. Under the names above, they would be notes or people's names.
_TELLING_IN_WORDS = re.compile(
    r"actions|t|ts|(event_?)?(time|timestamp|date|datetime)|sequence_number"
    r"|(episode|ep|eps|trajectory|traj|rollout|mdp|env|(time_?)?step)"
    r"([ _]?(id|no|num|number|index|idx))?"
)
_FLAG_WORDS = ("", "true", "false", "t", "f", "yes", "no", "y", "n", "1", "0")


@dataclass(frozen=True)
class Body:
    """Bytes that can be sent again from the start, and the headers that describe them."""

    file: IO[bytes]
    headers: dict[str, str]


def encode_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Each field as an array, or as what JSON holds: a number, a column's name, a list of text."""
    encoded: dict[str, Any] = {}
    for name, value in fields.items():
        if value is None or isinstance(value, str | int | float):
            encoded[name] = value
            continue
        if name == "state_features":
            encoded[name] = feature_table(value)
            continue
        if name == "table":
            encoded[name] = _table(value)
            continue
        if name == "logger_pscore" and hasattr(value, "columns"):
            value = {column: value[column] for column in _column_names(value)}
        if name in _NESTED and isinstance(value, Mapping):
            encoded[name] = encode_fields({str(key): part for key, part in value.items()})
            continue
        if name in _LISTS and (rows := uneven_lists(value)) is not None:
            encoded[name] = list_parts(name, rows)
            continue
        array = field_array(name, value)
        # Times in text are parsed only in JSON, too.
        as_text = array.dtype.kind == "U" and (array.size <= MAX_NAMES or name == "step")
        encoded[name] = array.tolist() if as_text or array.ndim == 0 else array
    return encoded


def _table(table: Any) -> Any:
    """A policy's lookup: rows, columns, a frame, or a matrix."""
    if isinstance(table, list) and all(isinstance(row, Mapping) for row in table):
        return table
    if isinstance(table, os.PathLike):
        raise bad_data("table", "is a file: upload it, and pass the Dataset")
    if isinstance(table, list) or (isinstance(table, np.ndarray) and not table.dtype.names):
        return field_array("table", table)
    return {str(name): column_array(str(name), table[name]) for name in _column_names(table)}


def request_body(request: Mapping[str, Any]) -> Body:
    """The same request always gives the same bytes, which an idempotency key relies on."""
    arrays: dict[str, Array] = {}

    def set_aside(node: Any) -> Any:
        if isinstance(node, np.ndarray):
            arrays[name := str(len(arrays))] = node
            return {"array": name}
        return {k: set_aside(v) for k, v in node.items()} if isinstance(node, dict) else node

    parts = {x: set_aside(request[x]) for x in ("data", "policies", "metrics") if x in request}
    text = json.dumps({**request, **parts}, default=_as_json).encode()
    if not arrays:
        return Body(io.BytesIO(text), {"Content-Type": "application/json"})
    body = Body(io.BytesIO(), {"Content-Type": NPZ})
    _write_archive(body.file, {"request": np.frombuffer(text, np.uint8), **arrays}.items())
    return body


def _as_json(value: Any) -> Any:
    if isinstance(value, Record):
        return value.raw
    if isinstance(value, np.datetime64):
        return str(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    raise InputError(f"A setting cannot be a {type(value).__name__}.", "invalid_request")


def _write_archive(file: IO[bytes], arrays: Any) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays:
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


@contextmanager
def file_body(file: str | os.PathLike[str], encoding: str | None) -> Iterator[Body]:
    path = Path(file).expanduser()
    charset = f'; charset="{encoding}"' if encoding else ""
    if path.is_dir() or (not path.exists() and glob.has_magic(str(path))):
        with tempfile.TemporaryFile() as archive:
            _write_folder(archive, path)
            yield Body(archive, {"Content-Type": MEDIA_TYPES[".tar"] + charset})
        return
    suffix, compression = _suffixes(path)
    if suffix not in MEDIA_TYPES:
        detail = f"The suffix {suffix!r} names no format. Use one of: {', '.join(MEDIA_TYPES)}."
        detail += " For a stored dataset, pass Client.dataset(name)." * (not path.exists())
        raise InputError(detail, "unsupported_media_type")
    headers = {"Content-Type": MEDIA_TYPES[suffix] + charset}
    with path.open("rb") as opened:
        yield Body(opened, headers | ({"Content-Encoding": compression} if compression else {}))


def _suffixes(path: Path) -> tuple[str, str | None]:
    compression = CONTENT_ENCODINGS.get(path.suffix.lower())
    return (path.with_suffix("") if compression else path).suffix.lower(), compression


def _under(path: Path) -> list[Path]:
    return [file for each in path.iterdir() for file in _under(each)] if path.is_dir() else [path]


def _write_folder(archive: IO[bytes], path: Path) -> None:
    """The service chooses among the files. Of one that it will not read, only the name is sent."""
    root = next(x for x in (path, *path.parents) if x.is_dir() or not glob.has_magic(str(x)))
    found = [path] if root == path else root.glob(str(path.relative_to(root)))
    files = {file for each in found for file in _under(each)}
    if not files:
        raise InputError(f"There is no file in {path}.", "unreadable_file")
    partitions = [part for part in root.parts if re.match(r"[^.=][^=]*=", part)]
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for file in sorted(files):
            parts = file.relative_to(root).parts
            member = tarfile.TarInfo("/".join([*partitions, *parts]))
            hidden = any(re.match(r"\.|_[^=]*$", part) for part in parts)
            if not hidden and _suffixes(file)[0] in MEDIA_TYPES:
                member.size = file.stat().st_size
            with file.open("rb") if member.size else io.BytesIO() as content:
                tar.addfile(member, content)


@contextmanager
def table_body(table: Any, wanted: Collection[str] | None = None) -> Iterator[Body]:
    """A frame, or a mapping of columns. Of a column that is not `wanted` and tells nothing of the
    episodes, only the name is sent, so that the service can still suggest it.
    """
    names = _column_names(table)
    folded = {_fold(name) for name in (names if wanted is None else wanted)}
    if not any(_fold(name) in folded or _is_telling(_fold(name)) for name in names):
        raise InputError(
            f"No column is named as a field is, among {str(names)[:300]}. Map the fields to"
            ' columns, as in reward="outcome".',
            "invalid_data",
        )

    def sent(name: Any) -> Array:
        cells = table[name]
        return column_array(str(name), cells) if _fold(name) in folded else _unasked(name, cells)

    with tempfile.TemporaryFile() as file:
        _write_archive(file, ((name, sent(name)) for name in names))
        yield Body(file, {"Content-Type": NPZ})


def _is_telling(name: str) -> bool:
    return bool(_TELLING.fullmatch(name) or _TELLING_IN_WORDS.fullmatch(name))


def _unasked(name: object, cells: Any) -> Array:
    """As little as shows the service the log's episodes."""
    if not _is_telling(_fold(name)):
        return time_order(cells)
    array = column_array(str(name), cells)
    if array.dtype.kind == "M":
        return time_order(array)
    if array.dtype.kind != "U" or _TELLING_IN_WORDS.fullmatch(_fold(name)):
        return array
    return array if np.isin(np.char.lower(np.unique(array)), _FLAG_WORDS).all() else np.empty(0)


def _column_names(table: Any) -> list[Any]:
    if isinstance(table, Mapping):
        return list(table)
    if isinstance(table, np.ndarray) and table.dtype.names:
        return list(table.dtype.names)
    columns = getattr(table, "column_names", getattr(table, "columns", None))
    if columns is None:
        raise InputError(
            f"A log is a path, a data frame, a dict of arrays or a Dataset, not a"
            f" {type(table).__name__}.",
            "invalid_request",
        )
    seen = set()
    for name in map(str, columns):
        if name in seen:
            raise bad_data(name, "is the name of more than one column")
        seen.add(name)
    return list(columns)


def _fold(name: object) -> str:
    return unicodedata.normalize("NFC", str(name).strip()).casefold()
