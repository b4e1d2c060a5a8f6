"""Whether the log tries what the target does, judged from single steps."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Array, Floats
from estimators.data.checks import ROUNDING
from estimators.data.log import Log
from estimators.diagnostics.overlap import (
    CERTAIN_GAP,
    DOUBTFUL_GAP,
    GRAVE_GAP,
    LARGEST_LOG,
    ROUNDING_GAP,
    harmless_mass,
)
from estimators.runner import map_rows

_FIRST_ROWS = 4096


@dataclass(frozen=True)
class Support:
    """Shares of the target's probability at an average step.

    `untried` lies on actions that the log never holds, or that a pscore of 1 rules out.
    `mean_ratio` falls short of 1 by all the mass that the logging policy never takes, so it needs
    no more of the target than the logged action's probability; but it is noisy.
    """

    untried: float | None
    mean_ratio: float
    mean_ratio_error: float
    reasons: list[str]


def measure_support(log: Log) -> Support:
    n_steps, n = log.episodes.n_steps, log.episodes.n
    parts = map_rows(lambda rows: _ratio_sums(log, rows), n_steps)
    excess, squares, ruled_out = (sum(part) / n_steps for part in zip(*parts, strict=True))
    # Each ratio has mean 1 given all before it, so the steps count as uncorrelated draws. The
    # last term allows for one step unlike all that were seen.
    error = (max(squares - excess**2, 0) / n_steps) ** 0.5 + 1 / n_steps
    unseen, unexplained = _unseen(log)
    length = n_steps / n
    reasons = _mass_reasons(max(ruled_out, unexplained) * length, n)
    chance = (DOUBTFUL_GAP + (excess > 0)) * error
    if abs(excess) > max(chance, ROUNDING_GAP, harmless_mass(n) / length):
        grave = abs(excess) > max(CERTAIN_GAP * error, GRAVE_GAP / (length if excess < 0 else 1))
        fault = "unsupported_actions" if excess < 0 else "invalid_weights"
        reasons.append(fault if grave else "mean_weight_off")
    reasons += ["smoothed_actions"] * log.smoothed + ["fitted_pscore"] * ("pscore" in log.fitted)
    untried = max(unseen or 0.0, ruled_out) if ruled_out else unseen
    return Support(untried, 1 + excess, error, reasons)


def _mass_reasons(mass: float, n: int) -> list[str]:
    """`mass` is about the share of the target's episodes that leave the log's support."""
    if mass > min(GRAVE_GAP, 5 * harmless_mass(n)):
        return ["unsupported_actions"]
    return ["some_unsupported_actions"] if mass > harmless_mass(n) else []


def _ratio_sums(log: Log, rows: slice) -> tuple[float, float, float]:
    """Σ (c − 1), Σ (c − 1)², and the target's mass on other actions where pscore is 1."""
    pscore = log.need("pscore", "importance weights")[rows]
    gaps: Floats = np.minimum(log.log_ratio[rows], LARGEST_LOG)
    np.exp(gaps, out=gaps)
    gaps -= 1
    ruled_out = 0.0
    if not log.continuous and pscore.max() >= 1 - ROUNDING:
        ruled_out = -float(gaps[(pscore >= 1 - ROUNDING) & (gaps < -ROUNDING_GAP)].sum())
    return float(gaps.sum()), float(gaps @ gaps), ruled_out


def _unseen(log: Log) -> tuple[float | None, float]:
    """The mass on actions never logged, and the part of it that chance does not explain.

    A finite log misses some of many actions and is no worse for it. It then holds others just
    once, and their mass is about that of the missed ones (Good and Turing).
    """
    dist, choice, action = (
        log.evaluation_policy_action_dist,
        log.evaluation_policy_action,
        log.action,
    )
    if log.continuous or action is None:
        return None, 0.0
    if dist is not None:
        n_actions = dist.shape[1]
    elif choice is not None:
        n_actions = int(max(action.max(), choice.max())) + 1
    else:
        return None, 0.0
    counts = _counts(action[:_FIRST_ROWS], n_actions)
    if not counts.all():
        counts = _counts(action, n_actions)
    if counts.all():
        return 0.0, 0.0
    if dist is not None:
        mass = np.einsum("ij->j", dist, dtype=np.float64)
    else:
        mass = _counts(log.need("evaluation_policy_action", "a target"), n_actions)
    unseen, once = float(mass[counts == 0].sum()), float(mass[counts == 1].sum())
    return unseen / len(action), max(unseen - 3 * once - 3, 0) / len(action)


def _counts(actions: Array, n_actions: int) -> Array:
    """Unlike `bincount`, this copies no narrow or read-only column."""
    counts = np.zeros(n_actions, dtype=np.int64)
    np.add.at(counts, actions, 1)
    return counts
