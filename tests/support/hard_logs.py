"""One-step logs on which a percentile interval fails. Each function gives the fields of a log, and
the true values of the target and of the logging policy.
"""

import numpy as np
from scipy.special import expit, ndtr


def _log(reward, pscore, chance, **more):
    fields = {"reward": reward, "pscore": pscore, "evaluation_policy_pscore": chance}
    return {"step_per_trajectory": 1} | fields | more


def _coin(rng, n):
    """A fair logger's actions and chances, and those of a target that takes action 1 at 0.8."""
    action = rng.integers(2, size=n)
    return action, np.full(n, 0.5), np.where(action, 0.8, 0.2)


def baskets(rng, n=50_000, rate=0.03, sigma=2.0):
    """Rare clicks, each of which pays a log-normal amount."""
    _, pscore, chance = _coin(rng, n)
    reward = (rng.random(n) < rate) * rng.lognormal(0, sigma, n)
    value = rate * np.exp(sigma**2 / 2)
    return _log(reward, pscore, chance), value, value


def pareto_losses(rng, n=2000, shape=1.8):
    """Losses with a mean but no variance, twice as large under action 1."""
    action, pscore, chance = _coin(rng, n)
    mean = -1 / (shape - 1)
    return _log(-(1 + action) * rng.pareto(shape, n), pscore, chance), 1.8 * mean, 1.5 * mean


def heavy_ratios(rng, n=2000, shift=2.0):
    """Normal doses that pay their size, and a target `shift` higher: the weights are log-normal."""
    dose = rng.standard_normal(n)
    pscore, chance = (np.exp(-((dose - m) ** 2) / 2) / np.sqrt(2 * np.pi) for m in (0, shift))
    fields = _log(dose + rng.standard_normal(n), pscore, chance, action=dose)
    return fields | {"action_type": "continuous"}, shift, 0.0


def unshown_items(rng, n=20_000, items=5000, unshown=0.06):
    """The target's picks among the shown items earn 4% more than the logger's, but some of its mass
    is on items that are never shown and never clicked.
    """
    shown, favourite = int(0.9 * items), rng.integers(2, size=n)
    action = rng.integers(shown, size=n)
    liked = action % 2 == favourite
    reward = 1.0 * (rng.random(n) < np.where(liked, 0.624, 0.576))
    chance = (1 - unshown) * liked * 2 / shown
    return _log(reward, np.full(n, 1 / shown), chance, action=action), (1 - unshown) * 0.624, 0.6


def thompson(rng, batches=40, size=50, gap=0.1, noise=1.0):
    """Thompson sampling on two normal arms, with exact chances. The target takes the worse arm."""
    counts, sums, rows = np.ones(2), np.zeros(2), []
    for _ in range(batches):
        means = sums / counts
        better = ndtr((means[1] - means[0]) / (noise * np.sqrt((1 / counts).sum())))
        better = np.clip(better, 1e-6, 1 - 1e-6)
        action = 1 * (rng.random(size) < better)
        reward = 0.5 + gap * action + noise * rng.standard_normal(size)
        counts += np.bincount(action, minlength=2)
        sums += np.bincount(action, reward, 2)
        rows.append((reward, np.where(action, better, 1 - better), 1.0 - action, action))
    reward, pscore, chance, action = map(np.concatenate, zip(*rows, strict=True))
    return _log(reward, pscore, chance), 0.5, 0.5 + gap * action.mean()


def confounded(rng, n=4000, strength=2.0):
    """The frail are treated less often, by the most that odds within `strength` of the logged
    `pscore` allow, and do worse either way. Treatment itself does nothing.
    """
    state = rng.integers(4, size=n)
    logit = np.array([-1.0, -0.3, 0.3, 1.0])[state]
    nominal, low, high = (expit(logit + k * np.log(strength)) for k in (0, -1, 1))
    frail_share = (high - nominal) / (high - low)
    frail = rng.random(n) < frail_share
    action = 1 * (rng.random(n) < np.where(frail, low, high))
    reward = 1.0 - frail + 0.1 * rng.standard_normal(n)
    pscore = np.where(action, nominal, 1 - nominal)
    logits = np.array([-1.0, -0.3, 0.3, 1.0])
    shares = [expit(logits + k * np.log(strength)) for k in (0, -1, 1)]
    value = 1 - float(np.mean((shares[2] - shares[0]) / (shares[2] - shares[1])))
    return _log(reward, pscore, 1.0 * action, action=action, state=state), value, value
