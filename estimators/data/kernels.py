"""Kernels that smooth a deterministic target over continuous actions (Kallus and Zhou, 2018)."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from estimators.arrays import Floats, safe_log

Kernel = Literal["gaussian", "epanechnikov", "triangular", "cosine", "uniform"]

# log K(u) at distances u ≥ 0. Each K integrates to 1 over the line.
_LOG_KERNELS: dict[Kernel, Callable[[Floats], Floats]] = {
    "gaussian": lambda u: -0.5 * (u * u + np.log(2 * np.pi)),
    "epanechnikov": lambda u: safe_log(0.75 * np.maximum(1 - u * u, 0)),
    "triangular": lambda u: safe_log(np.maximum(1 - u, 0)),
    "cosine": lambda u: safe_log(np.pi / 4 * np.sin(np.pi / 2 * np.maximum(1 - u, 0))),
    "uniform": lambda u: safe_log(0.5 * (u <= 1)),
}


def log_kernel(kernel: Kernel, gap: Floats, bandwidth: Floats) -> Floats:
    """log Π_j K(gap_j / h_j) / h_j, for gaps of shape (N, d) and bandwidths h of shape (d)."""
    with np.errstate(over="ignore"):
        per_dimension = _LOG_KERNELS[kernel](np.abs(gap) / bandwidth)
    total: Floats = np.einsum("ij->i", per_dimension) - np.log(bandwidth).sum()
    return total


def single_step_width(action: Floats) -> float:
    """The widest kernel that one ratio needs, in standard deviations: Scott's rule, doubled."""
    return float(2 * len(action) ** (-1 / (action.shape[1] + 4)))
