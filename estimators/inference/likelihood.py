"""Empirical likelihood with E[W] = 1 (Karampatziakis, Langford and Mineiro, 2020).

Give the episodes chances q with Σ q ≤ 1 and Σ q·W ≤ 1: the rest of each sum may lie on weights
of 0, or on very large ones, that the log has not seen. The bound is the least Σ q·W·G over the q
whose log-likelihood is within Δ of the best. Its dual is

    max over s ≥ 0 and b in [0, 1] of  C · geometric mean of (s·u + W·G) − s,  u = 1 − b + b·W,

with log C = −Δ/n − max_b mean log u. Every (s, b) gives a bound, so an inexact search errs wide.
"""

import numpy as np

from estimators.arrays import Floats
from estimators.inference.interval import t_quantile
from estimators.inference.roots import falling_root

# b stays this far inside [0, 1], so that u > 0 also where W = 0.
_EDGE = 1e-12
_LOG_SCALES = (-40.0, 25.0)


def likelihood_bound(weights: Floats, returns: Floats, alpha: float) -> float:
    n, gains, excess = len(weights), weights * returns, weights - 1
    # The F(1, n − 1) quantile allows for a small n as χ² does not.
    quantile = t_quantile(n - 1, alpha)
    slack = quantile * quantile / 2
    if not (gains.any() and slack < 700 * n):  # Past that, C is 0 in float64.
        return 0.0
    mix = _best_mix(np.ones(n), excess, 0.5)
    log_c = -slack / n - float(np.log1p(mix * excess).mean())

    def curve(log_scale: float) -> tuple[float, float]:
        """The log of 1 + the dual's slope in s, at the best b, and its own slope in log s."""
        nonlocal mix
        relative = gains * np.exp(-log_scale)
        mix = _best_mix(1 + relative, excess, mix)
        u = 1 + mix * excess
        whole = u + relative
        shares = u / whole
        mean = float(shares.mean())
        shares -= mean
        bend = float(shares @ shares)
        if _EDGE < mix < 1 - _EDGE:  # The best b moves with s, which flattens the curve.
            pull = excess / whole
            bend -= float(shares @ pull) ** 2 / (float(pull @ pull) or 1)
        return log_c + float(np.log(whole).mean() + np.log(mean)), -bend / (n * mean)

    guess = np.log(gains.std() * np.sqrt(n / (2 * slack + 1e-300)) + 1e-9)
    scale = np.exp(falling_root(curve, *_LOG_SCALES, float(np.clip(guess, -10, 10))))
    growth = log_c + np.log1p(mix * excess + gains / scale).mean()
    return max(float(scale * np.expm1(growth)), 0.0)


def _best_mix(base: Floats, excess: Floats, start: float) -> float:
    """The b that maximises Σ log(base + b·excess), which is concave."""

    def curve(mix: float) -> tuple[float, float]:
        pull = excess / (base + mix * excess)
        return float(pull.sum()), -float(pull @ pull)

    if curve(_EDGE)[0] <= 0:
        return _EDGE
    if curve(1 - _EDGE)[0] >= 0:
        return 1 - _EDGE
    # From an edge, Newton's steps are so short that they would pass for convergence.
    return falling_root(curve, _EDGE, 1 - _EDGE, start if 1e-6 < start < 1 - 1e-6 else 0.5)
