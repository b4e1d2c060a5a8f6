"""Ids for groups of rows, and weighted means."""

import numpy as np

from estimators.arrays import Array, Floats, Ints, encode


def combine(first: Array, second: Array) -> Ints:
    """Dense ids for the distinct pairs of two columns of ids, in sorted order."""
    second = second.astype(np.int64, copy=False)
    if second.max(initial=0) >= 2**31:  # The keys below would overflow.
        second = encode(second).codes
    keys = first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second
    return encode(keys).codes


def representatives(ids: Ints) -> Ints:
    """One row for each dense id."""
    rows = np.zeros(ids.max(initial=-1) + 1, dtype=np.int64)
    rows[ids] = np.arange(len(ids))
    return rows


def centred(values: Array, group: Ints, weight: Floats) -> Floats:
    """Each value, less the weighted mean of its group."""
    means = np.bincount(group, weight * values) / np.maximum(np.bincount(group, weight), 1e-300)
    return np.asarray(values - means[group])


def rescaled(weight: Floats) -> Floats:
    """Weights with a mean of 1, which count for as much evidence as their rows."""
    return weight / float(weight.mean())


def root_mean_square(values: Floats, weight: Floats) -> float:
    return float(np.sqrt(np.average(values * values, weights=weight)))
