"""A column of text read as ids, states, actions or features."""

import re
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.errors import (
    AS_IS,
    EMPTY,
    MAX_FRACTIONAL_LABELS,
    MEASUREMENT,
    STRAY_POINT,
    UNDECODED,
    quote,
)
from app.datasets.pieces import Pieces
from app.datasets.text import (
    as_numpy,
    is_ascii,
    list_width,
    matches,
    parse_floats,
    parse_integers,
    with_points,
)
from estimators import indicators
from estimators.arrays import Array, Bools, Coded
from estimators.errors import DataError
from estimators.spelling import GAP, GAP_AMONG_NUMBERS, NUMBER

# Labels are held at one width, so a single long one would multiply the size of them all.
MAX_LABEL_LENGTH = 1000
MAX_LABEL_BYTES = 1 << 31
# A column with more labels than this was not typed by hand.
MAX_TYPED_LABELS = 100_000
# How a spreadsheet saves a number of twelve digits or more.
ROUNDED = r"^\d(\.\d+)?[eE]\+(1[1-9]|[2-9]\d)$"


def text_labels(name: str, cells: pa.Array, as_is: bool) -> dict[str, Array]:
    """`values` if the labels are integers, else `codes` and sorted `labels`."""
    coded = cells.dictionary_encode()
    # An accent may be saved as a character of its own, and NumPy drops a NUL that ends a label.
    merged = pc.utf8_rtrim(_composed(coded.dictionary), "\0").dictionary_encode()
    codes, labels = as_numpy(merged.indices)[as_numpy(coded.indices)], merged.dictionary
    _check_lengths(name, codes, labels)
    numbers = matches(labels, NUMBER)
    if not as_is:
        _check_decoded(name, codes, labels)
        _check_slips(name, codes, labels, numbers)
    if numbers.all() and (integers := _integers(labels)) is not None:
        return {"values": integers[codes]}
    if not as_is:
        if numbers.all() and len(labels) > MAX_FRACTIONAL_LABELS:
            _refuse(name, codes, labels, matches(labels, r"\.\d*[1-9]"), MEASUREMENT)
        _check_twins(name, codes, labels, _plain(labels, bool(numbers.all())))
    order = as_numpy(pc.sort_indices(labels))
    rank = np.empty(len(order), np.int64)
    rank[order] = np.arange(len(order))
    return {"codes": rank[codes], "labels": as_numpy(labels.take(order)).astype(str)}


def text_features(column: Pieces, fault: DataError) -> dict[str, Array]:
    """`values`: numbers with NaN for each gap or, for words, a column for each category.

    `fault` is why the column is not plain numbers.
    """
    name, coded = column.name, column.text().dictionary_encode()
    codes, labels = as_numpy(coded.indices), _composed(coded.dictionary)
    if column.has_decimal_commas:
        _refuse(name, codes, labels, matches(labels, r"^[-+]?\d+\.\d+$"), STRAY_POINT)
        labels = with_points(labels)
    gaps, numbers = matches(labels, GAP), matches(labels, NUMBER)
    # Points that may mark thousands, or lists that are uneven or hold no numbers.
    if numbers.all() or (matches(labels, r"^\[[^,]*\]$") | gaps).all() or list_width(labels):
        raise fault
    _check_decoded(name, codes, labels)
    if (numbers | gaps | matches(labels, GAP_AMONG_NUMBERS)).all():
        grouped, pointed = matches(labels, r"^-?[1-9]\d{0,2}\.\d{3}$"), matches(labels, r"\d\.")
        if (grouped == pointed).all() and matches(labels, r"^-?\d{3}$").any():
            why = "may have a thousands separator, as other cells have no point. Remove it"
            _refuse(name, codes, labels, grouped, why)
        values = np.full(len(labels), np.nan)
        values[numbers] = parse_floats(labels.filter(numbers))
        return {"values": values[codes]}
    # A slip among numbers, or a list in each cell, must not turn a measurement into categories.
    measured = numbers if len(labels) <= 50 else matches(labels, r"^[^\pL]*\d[^\pL]*$")
    if 2 * measured[codes].sum() > (~gaps[codes]).sum():
        unfit = ~(numbers | gaps)
        _refuse(name, codes, labels, unfit, "is not a plain number, as a measurement must be")
    merged = pc.if_else(gaps, "", _plain(labels, False)).dictionary_encode()
    categories = Coded(as_numpy(merged.indices)[codes], np.arange(len(merged.dictionary)))
    return {"values": indicators(name, categories)}


def _composed(labels: pa.Array) -> pa.Array:
    if is_ascii(labels):
        return labels
    return pa.array([normalize("NFC", label) for label in labels.to_pylist()], labels.type)


def _refuse(name: str, codes: Array, labels: pa.Array, bad: Bools, why: str) -> None:
    if bad.any():
        row = int(bad[codes].argmax())
        cell = labels[codes[row]].as_py()
        raise DataError(name, f"{quote(cell)} {why}" if cell else EMPTY, row)


def _check_lengths(name: str, codes: Array, labels: pa.Array) -> None:
    lengths = as_numpy(pc.utf8_length(labels))
    longest = min(MAX_LABEL_LENGTH, MAX_LABEL_BYTES // (4 * len(labels)))
    why = f"is too long for a label: the limit is {longest} characters"
    _refuse(name, codes, labels, (lengths == 0) | (lengths > longest), why)


def _check_decoded(name: str, codes: Array, labels: pa.Array) -> None:
    """Two labels that differ only in such bytes would be taken for one."""
    _refuse(name, codes, labels, as_numpy(pc.match_substring(labels, "\ufffd")), UNDECODED)


def _check_slips(name: str, codes: Array, labels: pa.Array, numbers: Bools) -> None:
    missing, doubtful = matches(labels, GAP), matches(labels, GAP_AMONG_NUMBERS)
    if numbers.any() and (numbers | doubtful | missing).all():
        missing |= doubtful
    for bad, why in [
        (missing, "stands for a missing value. Fill it in, or remove its whole episode"),
        (matches(labels, ROUNDED), "has lost digits, as long ids do in a spreadsheet"),
        (_strays(codes, numbers), "is not a number, as the column's other cells are"),
    ]:
        _refuse(name, codes, labels, bad, f"{why}. {AS_IS}")


def _strays(codes: Array, numbers: Bools) -> Bools:
    """A few one-off words in a column of numbers: slips, unlike a state named "end"."""
    words = ~numbers
    n_rows = len(codes)
    few = n_rows >= 10 and 0 < words.sum() <= max(1, n_rows // 100)
    return words if few and words[codes].sum() == words.sum() else np.zeros_like(words)


def _integers(labels: pa.Array) -> Array | None:
    """Labels such as 7, +7, 7.0 and 1e+05 as integers. 007 is a name, and stays one."""
    if matches(labels, r"^[-+]?0\d").any():
        return None
    try:
        return parse_integers(pc.replace_substring_regex(labels, r"^\+|\.0*$", ""))
    except ValueError:
        values = as_numpy(labels.cast(pa.float64()))
    exact = (np.abs(values) < 1e11).all() and (values == np.floor(values)).all()
    return values.astype(np.int64) if exact else None


def _plain(labels: pa.Array, are_numbers: bool) -> pa.Array:
    """The labels without what may be a slip: 07 as 7, 1.10 as 1.1, "Sick" and "sick." as "sick"."""
    if are_numbers:
        plain = pc.replace_substring_regex(labels, r"^\+?0*(\d)", r"\1")
        return pc.replace_substring_regex(plain, r"(\.\d*[1-9])0+$|\.0*$", r"\1")
    if len(labels) > MAX_TYPED_LABELS:
        return labels
    words = [" ".join(normalize("NFKC", label).split()) for label in labels.to_pylist()]
    if not all(w[1:].islower() or w.istitle() or w == w.upper() or not w[1:] for w in words):
        return labels  # Case tells them apart, as in aBc.
    return pa.array(
        [w.casefold().removesuffix(".") if re.search(r"[^\W\d_]{3}", w) else w for w in words]
    )


def _check_twins(name: str, codes: Array, labels: pa.Array, plain: pa.Array) -> None:
    if plain is labels:
        return
    _, first, same = np.unique(
        as_numpy(plain.dictionary_encode().indices), return_index=True, return_inverse=True
    )
    twins = first[same] != np.arange(len(labels))
    other = labels[first[same[twins.argmax()]]].as_py()
    why = f"and {quote(other)} could be one label or two. Spell them the same. {AS_IS}"
    _refuse(name, codes, labels, twins, why)
