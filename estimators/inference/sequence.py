"""An interval that holds at every look at a growing log (Waudby-Smith et al., 2021).

Robbins' (1970) normal mixture bounds a running mean at all times, by its standard error times

    m = √((1 + 1/u) · log((1 + u) / α²))

where u grows in proportion to the log. That needs the errors only to be a martingale, as they are
under a logger that adapts. Each look is `auto` at the level whose normal quantile is m. One who
stops at the first decision may stop before a rare outcome has shown, so it heeds any stated range.
"""

from dataclasses import replace
from math import erfc, log, log1p, sqrt

from estimators.inference.interval import SEQUENCE, Method

# A default that followed the log's size would be no plan, and void the guarantee.
PLANNED_EPISODES = 10_000


def at_one_look(method: Method, episodes: float) -> Method:
    """The method for this look. Any but a confidence sequence is its own."""
    if method.ci != SEQUENCE:
        return method
    level = -2 * log(method.alpha)
    tightest = level + log1p(level)
    u = tightest * episodes / (method.planned_episodes or PLANNED_EPISODES)
    multiple = sqrt((1 + 1 / u) * (log1p(u) + level))
    # At 21 standard errors no log decides anything, and Student's quantile is still a float.
    alpha = max(erfc(multiple / sqrt(2)), 1e-100)
    return replace(method, ci="auto", alpha=alpha, planned_episodes=None, wary=True)
