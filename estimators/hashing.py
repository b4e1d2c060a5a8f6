"""Hashes of whole arrays at once, the same in every process. Checkpoints store them."""

import numpy as np

from estimators.arrays import Array

ODD = np.uint64(0x9E3779B97F4A7C15)
_INVERSE = np.uint64(pow(int(ODD), -1, 2**64))


def mixed(hashes: Array, bits: Array) -> Array:
    """Each hash with 64 more bits stirred in."""
    hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * ODD
    hashes ^= hashes >> np.uint64(29)
    return hashes


def run_hashes(hashes: Array, starts: Array, stops: Array) -> Array:
    """Of each `hashes[start:stop]`, wherever it lies (Karp and Rabin, 1987)."""
    sums = np.zeros(len(hashes) + 1, np.uint64)
    np.cumsum(hashes * np.cumprod(np.full(len(hashes), ODD)), out=sums[1:])
    runs = (sums[stops] - sums[starts]) * np.cumprod(np.full(len(hashes), _INVERSE))[starts]
    return mixed(runs, (stops - starts).astype(np.uint64))
