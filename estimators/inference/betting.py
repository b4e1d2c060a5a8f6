"""A finite-sample bound by betting (Waudby-Smith, Wu, Ramdas, Karampatziakis and Mineiro, 2022).

If the mean of x = W·G ≥ 0 is m, a gambler who stakes a share λ of their wealth on each x/m ends
with Π (1 − λ + λ·x/m), whose mean is 1. By Markov's inequality it reaches 2/α with chance at most
α/2, so every m at which it does is ruled out.

The paper tunes each stake on the episodes before it, which needs them in the order of logging; but
a file may be sorted by outcome. Here the wealth is split in advance over fixed stakes, so the order
does not matter.
"""

import numpy as np

from estimators.arrays import Floats
from estimators.inference.roots import falling_root
from estimators.runner import map_rows

# The best stake is near √(2 log(2/α) / n) / v, where v is the standard deviation of x over its
# mean. These are the v that the wealth is split over, with most of it on the usual ones.
_VARIATIONS = 2.0 ** np.arange(-4, 7)
_SHARES = np.array([1, 1, 2, 6, 12, 12, 6, 3, 2, 1, 1]) / 47
_LOWEST_LOG = -60.0


def betting_bound(weights: Floats, returns: Floats, alpha: float) -> float:
    n, level = len(weights), float(np.log(2) - np.log(alpha))
    gains = weights * returns
    mean = float(gains.mean())
    if mean <= np.exp(_LOWEST_LOG):
        return 0.0
    gains = gains[gains > 0]
    # Odds λ/(1 − λ) stand for the stakes, which keeps these under 1 for a small n.
    odds = np.sqrt(2 * (level + 1) / n) / _VARIATIONS
    start = np.log(_SHARES) - n * np.log1p(odds)

    def curve(log_mean: float) -> tuple[float, float]:
        """The log wealth over the level, and its slope in log m."""
        factors = odds[:, None] * np.exp(-log_mean)

        def sums(rows: slice) -> Floats:
            growth = factors * gains[rows]
            return np.array([np.log1p(growth).sum(axis=1), (growth / (1 + growth)).sum(axis=1)])

        logs, slopes = np.sum(map_rows(sums, len(gains), len(odds)), axis=0)
        wealth = np.logaddexp.reduce(start + logs)
        return float(wealth - level), -float(np.exp(start + logs - wealth) @ slopes)

    # At the sample's own mean no stake gains, so the bound lies below it.
    top = float(np.log(mean))
    guess = max(top - float(odds[len(odds) // 2]) * 4, _LOWEST_LOG)
    return float(np.exp(falling_root(curve, _LOWEST_LOG, top, guess)))
