"""A column with a list in each cell. Lists of unequal length, or of text, are stored as the text
that JSON would give them, as they are when they come from a CSV file.
"""

import json
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets import text
from app.datasets.dataset import Dataset
from app.datasets.errors import EMPTY, quote
from app.datasets.labels import text_labels
from estimators import Lists
from estimators.arrays import Array, Coded
from estimators.errors import DataError

_ITEM = re.compile(r"""\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,]+))\s*,?""")
_QUOTED = r"""^("[^"\\]*"|'[^'\\]*'|[^"'\[\]]*)$"""


def holds_lists(dataset: Dataset, name: str) -> bool:
    cells = dataset.cells(name)
    if any(piece.stored.width for piece in cells.pieces):
        return True
    return cells.has_words and cells.pieces[0].text()[0].as_py().startswith("[")


def read_lists(dataset: Dataset, name: str, labels: bool) -> Lists:
    """Of labels, or else of numbers."""
    cells = dataset.cells(name)
    widths = {piece.stored.width for piece in cells.pieces}
    # The text of ids is read again, since a long one may have lost digits as a float.
    if len(widths) == 1 and not (cells.has_words or (labels and cells.has_text)):
        return Lists.of_matrix(dataset.numbers(name))

    def parse() -> dict[str, Array]:
        parts = cells.each(
            lambda x: x.text() if x.stored.has_text else text.spell_matrix(x.values())
        )
        return _parsed(name, pa.concat_arrays(parts), labels, dataset.manifest.as_is)

    kept = dataset.derived(("label lists" if labels else "lists", cells.name), parse)
    values = Coded(kept["codes"], kept["labels"]) if "codes" in kept else kept["values"]
    return Lists(values, kept["lengths"])


def _parsed(name: str, cells: pa.Array, labels: bool, as_is: bool) -> dict[str, Array]:
    listed = text.as_numpy(pc.and_(pc.starts_with(cells, "["), pc.ends_with(cells, "]")))
    if not listed.all():
        cell = cells[row := int(listed.argmin())].as_py()
        raise DataError(
            name, f"{quote(cell)} is not a list, such as [3, 17]" if cell else EMPTY, row
        )
    lists = _split(pc.utf8_trim_whitespace(pc.utf8_slice_codeunits(cells, 1, -1)))
    lengths, items = text.as_numpy(pc.list_value_length(lists)).astype(np.int64), lists.flatten()
    try:
        read = text_labels(name, items, as_is) if labels else {"values": _numbers(name, items)}
    except DataError as error:
        row = int(np.cumsum(lengths).searchsorted(error.row or 0, "right"))
        problem = "is an empty list, or has a gap" if error.message == EMPTY else error.message
        raise DataError(name, problem, row) from None
    return read | {"lengths": lengths}


def _numbers(name: str, items: pa.Array) -> Array:
    try:
        return text.parse_whole(items, [text.parse_floats])
    except text.Unfit as stop:
        row, cell = stop.args
        raise DataError(name, f"{quote(cell)} is not a number" if cell else EMPTY, row) from None


def _split(insides: pa.Array) -> pa.Array:
    """As JSON and Python part items, by commas; or as NumPy does, by spaces."""
    quoted = pc.any(pc.or_(*(pc.match_substring(insides, mark) for mark in "\"'"))).as_py()
    if not pc.any(pc.match_substring(insides, ",")).as_py():
        insides = pc.replace_substring_regex(
            insides, r"""(['"])\s+(['"])""" if quoted else r"()\s+()", r"\1,\2"
        )
    lists = pc.split_pattern(insides, ",")
    items = pc.utf8_trim_whitespace(lists.flatten())
    if quoted and not text.matches(items, _QUOTED).all():  # Some label holds a comma or a quote.
        return pa.array(list(map(_slowly, insides.to_pylist())), pa.list_(pa.large_string()))
    return pa.ListArray.from_arrays(lists.offsets, pc.utf8_trim(items, "\"'") if quoted else items)


def _slowly(inside: str) -> list[str]:
    return [_item(*match) for match in _ITEM.findall(inside)] or [""]


def _item(double: str, single: str, bare: str) -> str:
    if not double:
        return re.sub(r"\\(.)", r"\1", single) or bare.strip()
    with suppress(ValueError):
        return str(json.loads(f'"{double}"', strict=False).encode().decode())
    return double
