"""Whether the log tries what the target does, measured on single steps."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from estimators.arrays import LARGEST_LOG, Array, Floats, Ints, finite, stream
from estimators.data.checks import ROUNDING
from estimators.data.policy import Listed, Policy, as_indices
from estimators.runner import map_rows, sum_rows

# Rounding pscore to three decimals moves a ratio by about this much.
ROUNDING_GAP = 0.002
_FIRST_ROWS = 4096
_SAMPLED_CHANCES = 1 << 17


@dataclass(frozen=True)
class Support:
    """Sums over the logged steps, so that batches add up.

    `excess` and `squares` are Σ (c − 1) and its variance. The mean ratio falls short of 1 by all
    the mass that the logging policy never takes, so it needs no more of the target than the logged
    action's probability; but it is noisy. `ruled_out` is the target's mass on actions that a pscore
    of 1 excludes, `unseen` that on actions never logged, and `unexplained` the part of that which
    chance does not explain. The sample weights are scaled to mean 1, from a mean of `weight`.
    """

    steps: float
    excess: float
    squares: float
    ruled_out: float
    unseen: float
    unexplained: float
    weight: float = 1.0

    def __add__(self, other: "Support") -> "Support":
        steps = self.steps + other.steps
        weight = (self.steps * self.weight + other.steps * other.weight) / steps
        first, second = (
            np.multiply(
                [*vars(each).values()][1:-1], (each.weight / weight) ** np.array([1, 2, 1, 1, 1])
            )
            for each in (self, other)
        )
        return Support(*[steps, *(first + second).tolist(), weight])

    @property
    def mean_ratio(self) -> float:
        return 1 + self.excess / self.steps

    @property
    def mean_ratio_error(self) -> float:
        """The last term allows for one step unlike all that were seen."""
        variance = max(self.squares / self.steps - (self.excess / self.steps) ** 2, 0)
        return float((variance / self.steps) ** 0.5 + 1 / self.steps)

    @property
    def untried(self) -> float:
        """The target's mass, over all the steps, on actions that the log is sure never to try."""
        return max(self.ruled_out, self.unexplained)


def measure_support(policy: Policy) -> Support:
    design = policy.log.design
    excess, squares, ruled_out = sum_rows(partial(_ratio_sums, policy), design.episodes.n_steps)
    # Each ratio has mean 1 given all before it, so steps count as uncorrelated. Not so where a
    # whole cluster was assigned its action at once.
    if design.clustered:
        totals = design.total(design.episodes.sum(_gaps(policy, slice(None))))
        totals *= design.episodes.n_steps / float(design.weight @ design.episodes.lengths)
        squares = max(squares, float(totals @ totals))
    unseen = _unseen(policy) if isinstance(policy, Listed) else (0.0, 0.0)
    if isinstance(policy, Listed) and policy.log.pscore_dist is not None:
        ruled_out = _outside(policy, policy.log.pscore_dist)
        unseen = unseen[0], min(unseen[0], ruled_out)
    elif isinstance(policy, Listed):
        ruled_out = max(ruled_out, _outside_rule(policy))
    steps, given = design.episodes.n_steps, design.sample_weight
    weight = 1.0 if given is None else float(given @ design.episodes.lengths) / steps
    return Support(steps, excess, squares, ruled_out, *unseen, weight)


def _gaps(policy: Policy, rows: slice | Array) -> Floats:
    gaps: Floats = np.minimum(policy.log_ratio[rows], LARGEST_LOG)
    np.exp(gaps, out=gaps)
    gaps -= 1
    if policy.slates and policy.joint:
        # Below a slot that the target would not have filled so, it may want an item that is gone.
        gaps *= policy.followed[rows]
    return gaps


def _ratio_sums(policy: Policy, rows: slice) -> tuple[float, float, float]:
    log, gaps = policy.log, _gaps(policy, rows)
    pscore, weight = policy.pscore[rows], log.design.step_weight
    weighted, ruled_out = gaps if weight is None else gaps * weight[rows], 0.0
    if not log.continuous and pscore.max() >= 1 - ROUNDING:
        ruled_out = -float(weighted[(pscore >= 1 - ROUNDING) & (gaps < -ROUNDING_GAP)].sum())
    return float(weighted.sum()), float(weighted @ weighted), ruled_out


def _logger_chances(policy: Listed, logger: Floats, run: slice) -> tuple[Ints, Floats, Floats]:
    """For each action that the target may take in these rows: its row, and both chances."""
    rows, width = np.arange(*run.indices(len(logger))), logger.shape[1]
    at, action, chance = policy.choices(rows)
    return rows[at], chance, logger[rows[at], action % width] * ((action >= 0) & (action < width))


def _outside(policy: Listed, logger: Floats) -> float:
    """The target's mass on actions to which the logging policy gives no chance, exactly."""
    weight = policy.log.design.step_weight

    def mass(run: slice) -> float:
        rows, own, logged = _logger_chances(policy, logger, run)
        return float(own @ ((logged == 0) * (1 if weight is None else weight[rows])))

    return sum(map_rows(mass, len(logger), policy.width))


def _outside_rule(policy: Listed) -> float:
    """As `_outside`. A rule may span a whole catalogue, so a large log is judged by a sample."""
    log, logger, n_steps = policy.log, policy.log.logger, policy.log.episodes.n_steps
    # One of several loggers rules out nothing that another tries.
    if not (isinstance(logger, Listed) and logger.described) or log.logger_pscores is not None:
        return 0.0
    size = min(max(_SAMPLED_CHANCES // (policy.width + logger.width), 1), n_steps)
    rows = stream(0, "support").choice(n_steps, size, replace=False)
    own, logged = policy.choices(rows), logger.choices(rows)
    ours, theirs, bound = as_indices(own.action, logged.action)
    outside = ~np.isin(own.row * bound + ours, logged.row * bound + theirs)
    if log.action_labels is not None:  # Each policy has its own codes for names never logged.
        outside &= own.action < len(log.action_labels)
    at, weight = rows[own.row[outside]], log.design.step_weight
    mass = own.chance[outside] * (1 if weight is None else weight[at])
    if policy.slates and len(at):
        mass = mass * policy.followed[at]
    return float(mass.sum()) * n_steps / size


def largest_ratio(policy: Policy) -> float | None:
    """Over the actions that the logger could have taken, where both distributions are known."""
    logger = policy.log.pscore_dist
    if logger is None or not isinstance(policy, Listed):
        return None

    def largest(run: slice) -> float:
        _, own, logged = _logger_chances(policy, logger, run)
        with np.errstate(over="ignore"):
            return float(np.max(own / np.where(logged > 0, logged, np.inf)))

    return finite(max(map_rows(largest, len(logger), policy.width)))


def _unseen(policy: Listed) -> tuple[float, float]:
    """A finite log misses some of many actions and is no worse for it.

    Leave one step out, as Good (1953) does. An action logged only there is then unseen too, and
    that step's ratio estimates the target's mass on the unseen actions that the logger does take.
    That mass is itself random, and the actions logged twice show how much (Esty, 1983).
    """
    action, n_actions = policy.indexed()
    counts = _counts(action[:_FIRST_ROWS], n_actions)
    if not counts.all():
        counts = _counts(action, n_actions)
    if counts.all():
        return 0.0, 0.0
    unseen, rare = policy.mass_on(counts == 0), np.flatnonzero(counts[action] <= 2)
    weight = policy.log.design.step_weight
    ratios = np.exp(np.minimum(policy.log_ratio[rare], LARGEST_LOG))
    chance = (ratios - policy.prob[rare]) * (1 if weight is None else weight[rare])
    twice = counts[action[rare]] == 2
    once, pairs = chance[~twice], chance[twice][np.argsort(action[rare[twice]])].reshape(-1, 2)
    beyond, variance = unseen - float(once.sum()), once @ once + 2 * pairs[:, 0] @ pairs[:, 1]
    return unseen, beyond * (beyond > 3 * float(np.sqrt(variance)) + 3)


def _counts(actions: Array, n_actions: int) -> Array:
    """Unlike `bincount`, this copies no narrow or read-only column."""
    counts = np.zeros(n_actions, dtype=np.int64)
    np.add.at(counts, actions, 1)
    return counts
