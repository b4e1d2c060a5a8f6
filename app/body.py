"""From a request's bytes to the document that Pydantic validates, with NumPy arrays in place.

Building Python lists of floats costs ten times the parse itself, so arrays of plain numbers go
straight from simdjson into buffers. Anything else stays a list, for the schema to judge.
"""

import io
import sys
import zipfile
import zlib
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import pydantic_core
import simdjson

from app.data.limits import MAX_JSON_DEPTH, MAX_NPZ_INFLATED_BYTES, MAX_OBJECT_KEYS
from app.errors import ServiceError
from app.npy import read_array
from estimators.arrays import Array
from estimators.runner import map_rows

JSON = "application/json"
NPZ = "application/x-npz"
MEDIA_TYPES = (JSON, NPZ)
# The parts of a request that hold per-step arrays.
_ARRAY_PARTS = ("data", "policies", "metrics")


def parse_body(body: bytes, media_type: str) -> Any:
    return _parse_npz(body) if media_type == NPZ else _parse_json(body)


def _parse_json(body: bytes) -> Any:
    try:
        parsed = simdjson.Parser().parse(body)
    except (ValueError, RuntimeError):
        return _parse_lenient(body)
    reader = _Reader()
    document = reader.read(parsed, (), buffers=True)
    # A buffer flattens whatever is nested in it. A bracket that was not accounted for is either
    # such a nesting or inside a string, and only plain lists can tell which.
    if reader.n_brackets != _count_brackets(body):
        return reader.read(parsed, (), buffers=False)
    return document


def _count_brackets(body: bytes) -> int:
    if len(body) < 1 << 16:
        return body.count(b"[")
    text = np.frombuffer(body, np.uint8)  # On a long body, several times faster.
    return sum(map_rows(lambda rows: int(np.count_nonzero(text[rows] == ord("["))), len(text)))


def _parse_lenient(body: bytes) -> Any:
    """Python writes NaN into JSON. Reading it lets the schema name the field and the row."""
    try:
        return pydantic_core.from_json(body, allow_inf_nan=True)
    except ValueError as error:
        raise ServiceError(400, "invalid_json", f"The body is not valid JSON: {error}.") from None


class _Reader:
    def __init__(self) -> None:
        self.n_brackets = 0

    def read(self, node: Any, path: tuple[str, ...], buffers: bool) -> Any:
        if len(path) > MAX_JSON_DEPTH:
            raise ServiceError(413, "too_deep", f"JSON may nest {MAX_JSON_DEPTH} levels deep.")
        if isinstance(node, simdjson.Object):
            return {key: self.read(node[key], (*path, key), buffers) for key in _keys(node, path)}
        if not isinstance(node, simdjson.Array):
            return node
        wanted = buffers and path and path[0] in _ARRAY_PARTS
        if wanted and (array := self._buffer(node)) is not None:
            self.n_brackets += 1 + len(array) * (array.ndim - 1)
            return array
        self.n_brackets += node.mini.count(b"[")
        return node.as_list()

    def _buffer(self, node: Any) -> Array | None:
        """The array as a vector or a matrix, if it is one."""
        if (flat := _numbers(node)) is None or len(flat) == 0:
            return None
        if not isinstance(node[0], simdjson.Array):
            return flat
        try:
            widths = set(map(len, node))
        except TypeError:
            return None
        if len(widths) > 1 or len(flat) != len(node) * min(widths):
            return None
        return flat.reshape(len(node), -1)


def _numbers(node: Any) -> Array | None:
    """All that an array holds, as integers if they are."""
    # To be refused as integers takes longer than to read a short array.
    for kind in "d" if len(node) and isinstance(node[0], float) else "id":
        with suppress(TypeError, ValueError):
            return np.frombuffer(node.as_buffer(of_type=kind), np.int64 if kind == "i" else float)
    return None


def _keys(node: Any, path: tuple[str, ...]) -> list[str]:
    if len(node) > MAX_OBJECT_KEYS:
        raise ServiceError(413, "too_many_keys", f"An object may have {MAX_OBJECT_KEYS} keys.")
    keys = list(node)
    if len(set(keys)) < len(keys):
        field = ".".join((*path, Counter(keys).most_common(1)[0][0]))[:200]
        raise ServiceError(422, "invalid_request", f"{field}: is given twice.", field=field)
    if any("\0" in key for key in keys):  # The parser would look up the part before it.
        raise ServiceError(422, "invalid_request", "A name holds the character U+0000.")
    return keys


def _parse_npz(body: bytes) -> Any:
    """The member `request` is the JSON, as bytes. In it, {"array": NAME} stands for a member."""
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_NPZ_INFLATED_BYTES:
                detail = f"The arrays inflate past {MAX_NPZ_INFLATED_BYTES:,} bytes: use a dataset."
                raise ServiceError(413, "too_large", detail)
            arrays = {
                name.removesuffix(".npy"): _member(archive, name) for name in archive.namelist()
            }
        return _insert(_parse_json(arrays["request"].tobytes()), arrays)
    except KeyError as error:
        detail = f"The .npz has no member {str(error)[:200]}. To store a file, use /v1/datasets."
    except _UNREADABLE as error:
        detail = f"The body is not an .npz of plain arrays: {str(error)[:200]}."
    raise ServiceError(400, "invalid_npz", detail)


_UNREADABLE = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError)


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    # Python inflates the other methods with no bound on the size of one read.
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is not as numpy.savez or savez_compressed writes it")
    with archive.open(name) as member:
        array = read_array(member, archive.getinfo(name).file_size)
    if array.dtype.kind == "U":
        _check_text(name.removesuffix(".npy"), array)
    return array


def _check_text(name: str, array: Array) -> None:
    """NumPy stores any 32 bits as a character, such as half of a surrogate pair."""
    codes = np.frombuffer(array.ravel().data, f"{array.dtype.byteorder}u4")
    if (bad := ((codes >= 0xD800) & (codes <= 0xDFFF)) | (codes > sys.maxunicode)).any():
        row = int(bad.argmax()) // (len(codes) // len(np.atleast_1d(array)))
        detail = f"The array {name[:80]!r} (row {row}) holds text that is not valid Unicode."
        raise ServiceError(422, "invalid_data", detail, row=row)


def _insert(node: Any, arrays: dict[str, Array]) -> Any:
    if not isinstance(node, dict):
        return node
    if node.keys() == {"array"} and isinstance(node["array"], str):
        return arrays[node["array"]]
    return {key: _insert(value, arrays) for key, value in node.items()}
