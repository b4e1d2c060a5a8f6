"""The values in a list of `where` that no row has, and whether one of them is a slip."""

import re
from difflib import SequenceMatcher
from unicodedata import combining, normalize

import numpy as np
import pyarrow as pa

from app.datasets.dataset import Dataset
from app.datasets.errors import quote
from app.datasets.matching import Condition, Value, matching
from app.datasets.pieces import Piece, Pieces
from app.datasets.text import as_numpy
from estimators.arrays import Bools
from estimators.errors import DataError

# Each value that is not spelled as a cell is takes a test, against each of the other cells.
_MOST_VALUES, _MOST_CELLS = 300, 2000


def absent_values(dataset: Dataset, name: str, condition: Condition, met: Bools) -> list[Value]:
    """`met` are the rows that have any of the values. One row of each kind is tested again."""
    if len(condition.values) < 2 or not met.any():
        return []
    kept = dataset.select(np.flatnonzero(met))
    column = kept.cells(name)
    cells = column.text() if column.has_text else pa.array(column.array(Piece.with_gaps))
    codes = as_numpy(cells.dictionary_encode().indices)
    column = kept.select(np.unique(np.maximum.accumulate(codes), return_index=True)[1]).cells(name)
    spelled = {*column.text().to_pylist()}
    doubtful = [value for value in dict.fromkeys(condition.values) if str(value) not in spelled]
    return [value for value in doubtful[:_MOST_VALUES] if not _has(column, value)]


def _has(column: Pieces, value: Value) -> bool:
    try:
        return bool(matching(column, Condition((value,))).any())
    except DataError:  # Such as a word, where the cells that were kept are all numbers.
        return False


def check_spelling(column: Pieces, absent: list[Value], met: Bools) -> None:
    """Refuse a value that is nearly a cell which the list leaves out."""
    if not column.has_words:
        return
    cells = column.text().filter(~met).unique()[:_MOST_CELLS].to_pylist()
    others = [(cell, _words(cell)) for cell in cells]
    for value in absent:
        words = _words(str(value))
        for cell in (cell for cell, theirs in others if words and _alike(words, theirs)):
            raise DataError(
                column.name,
                f"no row of column {quote(column.name)} has {quote(value)}. Did you mean"
                f' {quote(cell)}? If not, leave it out, or send the list as {{"exactly": […]}}',
            )


def _words(text: str) -> list[str]:
    """Without case, accents or zeros in front. A mark that joins no words counts, as in A-."""
    plain = "".join(x for x in normalize("NFKD", text[:200]) if not combining(x))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w)[-/](?=\w)|(?<!\d)\.|_", " ", plain)
    words = re.findall(r"[^\W\d]+|\d+|\S", spaced.casefold())
    return [word.lstrip("0") or "0" for word in words]


def _alike(ours: list[str], theirs: list[str]) -> bool:
    """Word by word, since site 11 is not site 12, nor is variant a a slip for variant b."""
    if len(ours) != len(theirs):
        return "".join(ours) == "".join(theirs) and not any(map(str.isdigit, ours))
    return all(a == b or _is_slip(a, b) for a, b in zip(ours, theirs, strict=True))


def _is_slip(a: str, b: str) -> bool:
    near = a.isalpha() and abs(len(a) - len(b)) <= 1 and len({*a} ^ {*b}) <= 2
    return near and SequenceMatcher(None, a, b).ratio() >= 0.8
