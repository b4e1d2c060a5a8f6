"""MAGIC (Thomas and Brunskill, 2016): the blend of j-step returns of least estimated error."""

from dataclasses import replace

import numpy as np

from estimators.arrays import Floats, magnitude
from estimators.core.selection import step_grid
from estimators.core.terms import Mean, SelfNormalised

# A j-step return counts as biased by its distance from the 90% interval of the full sum.
_Z_90 = 1.6448536269514722


def blend(baseline: Mean, correction: SelfNormalised) -> float:
    """The blend's value less that of the full sum.

    The j-step return is the baseline plus the first j steps of the self-normalised doubly robust
    correction: the model alone at j = 0, and `sndr` at the horizon.
    """
    n, horizon = baseline.design.n, len(correction.discounts)
    if n < 2:
        return 0.0
    reach = np.arange(horizon) < np.array(step_grid(horizon, 12))[:, None]
    partial = [replace(correction, discounts=correction.discounts * row) for row in reach]
    values = np.array([term.value for term in partial])
    influences = np.array([baseline.influence + term.influence for term in partial])
    gaps = values - values[-1]
    scale = max(magnitude(influences), 1e-12 * np.abs(gaps).max())
    influences /= scale
    covariance = influences @ influences.T / (n * (n - 1)) * baseline.design.masses.unevenness**2
    bias = np.maximum(np.abs(gaps) / scale - _Z_90 * np.sqrt(covariance[-1, -1]), 0)
    return float(_least_on_simplex(covariance, bias) @ gaps)


def _least_on_simplex(covariance: Floats, bias: Floats) -> Floats:
    """The x ≥ 0 of sum 1 that minimises xᵀ(Ω + bbᵀ)x."""
    from scipy.optimize import nnls

    variances, axes = np.linalg.eigh(covariance)
    root = np.vstack([np.sqrt(np.maximum(variances, 0))[:, None] * axes.T, bias])
    root /= max(np.sqrt(covariance.diagonal().max()), 1e-12)
    # The least |Ax|² + (Σx − 1)² lies on the ray through the constrained optimum.
    target = np.append(np.zeros(len(root)), 1)
    shares = nnls(np.vstack([root, np.ones(len(bias))]), target, maxiter=1000)[0]
    return shares / shares.sum()  # type: ignore[no-any-return]
