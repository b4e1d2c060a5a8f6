"""Whether actions were given by periods, so that the periods are the independent units."""

import numpy as np

from estimators.arrays import Floats, Ints, centred, encode
from estimators.data.episodes import Episodes
from estimators.data.log import Log
from estimators.diagnostics.dependence import MOST_EPISODES, within_cells
from estimators.diagnostics.rules import Findings
from estimators.lazy import MOST_KEPT

# A spell is a run of episodes with one first action. They count if they are this many times as long
# as chance would make them, and the actions have this many each.
_LONG, _FEWEST = 10, 2
_LEVEL, _FEWEST_EPISODES = 0.01, 60


def switchback_findings(log: Log, returns: Floats) -> Findings:
    """By what factor the spells raise the variance of a difference between actions.

    This is the analysis of variance whose blocks are rounds of one spell an action. So a file that
    is merely sorted by day and then by action shows nothing, however its days differ.
    """
    if log.episodes.n < _FEWEST_EPISODES:
        return {}
    # The first episodes clear nearly every log, but may hold too few spells to judge one.
    if _spells(log, MOST_EPISODES) is None or (spells := _spells(log, MOST_KEPT)) is None:
        return {}
    starts, action = spells
    n, n_actions = len(action), int(action.max()) + 1
    if n_actions < 2 or len(starts) < _FEWEST * n_actions or _is_sorted(returns[:n], len(starts)):
        return {}
    residuals = centred(within_cells(log, returns, n), action, np.ones(n))
    sizes = np.diff(starts, append=n).astype(np.float64)
    means, squares = (np.add.reduceat(residuals**power, starts) / sizes for power in (1, 2))
    noise = sizes @ (squares - means**2) / n + 1e-18
    rounds = np.arange(len(starts)) // n_actions
    gaps = centred(means, rounds, sizes)
    chi_square = float(sizes @ (gaps**2 / np.maximum(squares - means**2, noise)))
    return _judged(chi_square, len(starts) - int(rounds[-1]) - 1)


def _spells(log: Log, most: int) -> tuple[Ints, Ints] | None:
    """Among so many episodes: where each starts, and each episode's action. None if short."""
    if log.action is None or log.continuous or log.design.cluster is not None:
        return None
    head = Episodes(log.episodes.lengths[:most])
    action = head.firsts(log.action[: head.n_steps])
    if (count := np.count_nonzero(switches := action[1:] != action[:-1])) * _LONG > head.n:
        return None
    codes = encode(action).codes
    shares = np.bincount(codes) / head.n
    if count * _LONG > head.n * (1 - shares @ shares):
        return None
    return np.append(0, np.flatnonzero(switches) + 1), codes


def _is_sorted(returns: Floats, n_spells: int) -> bool:
    """Within the spells. Such a file's order says nothing of time."""
    later, earlier = returns[1:], returns[:-1]
    return bool(min(np.sum(later > earlier), np.sum(later < earlier)) < n_spells)


def _judged(chi_square: float, freedom: int) -> Findings:
    from scipy.special import chdtri

    sure = chi_square > chdtri(freedom, _LEVEL)
    return {"switchback_effect" if sure else "possible_switchback_effect": chi_square / freedom}
