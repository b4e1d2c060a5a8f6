"""Shorthand for the tests of fitted models."""

from dataclasses import replace

import numpy as np

from estimators import FitOptions, Runner, Settings, make_log
from estimators.analyses.preparation import check_pscore
from estimators.nuisance.checks import check_fit
from estimators.nuisance.pipeline import fit_nuisances, fit_pscore
from tests.support.worlds import World

VALUES = {"state_value_prediction"}
WEIGHTS = {"state_marginal_importance_weight", "state_action_marginal_importance_weight"}


def fit(
    data, wanted=VALUES | WEIGHTS, *, gamma=1.0, seed=0, runner=None, bandwidth=None, **options
):
    """The log's target with its models fitted, and the reports."""
    policy, options = make_log(**data).target, FitOptions(**options)
    logging, fitting = (runner or Runner()).split(options.pscore, 2)
    if policy.smoothed:
        policy = replace(policy, bandwidth=bandwidth)
    if options.pscore:
        check_pscore(policy.log, Settings(fit=options))
        policy = replace(policy, log=fit_pscore(policy.log, options, seed, logging))
    check_fit(policy, wanted, options)
    policy = fit_nuisances(policy, wanted, options, gamma, seed, fitting)
    return policy, policy.fits


def rms(values):
    return np.sqrt(np.mean(values**2))


def without(data, *prefixes):
    return {name: value for name, value in data.items() if not name.startswith(prefixes)}


def join(*logs):
    return {name: np.concatenate([log[name] for log in logs]) for name in logs[0]}


def downsample(data, kept_whole, rng, rate=10):
    """The episodes in `kept_whole`, and one in `rate` of the rest, which stands for that many."""
    episodes = make_log(**data).episodes
    kept = kept_whole | (rng.random(episodes.n) < 1 / rate)
    columns = without(data, "trajectory_length", "step_per_trajectory")
    columns["sample_weight"] = np.where(kept_whole, 1.0, rate)[episodes.index]
    rows = kept[episodes.index]
    columns = {name: value[rows] if np.ndim(value) else value for name, value in columns.items()}
    return columns | {"trajectory_length": episodes.lengths[kept]}


def one_hot(data):
    """The same log, with indicators of its states for features."""
    return without(data, "state") | {
        "state_features": np.eye(data["state"].max() + 1)[data["state"]]
    }


def corridor(horizon, length=12):
    """A slow walk that pays by position. The target heads right, so its states are far from the
    logger's, and a wrong ρ or Q̂ shows.
    """
    place, moves = np.arange(length), np.zeros((length, 2, length))
    for action, right in enumerate((0.15, 0.85)):
        moves[place, action, np.minimum(place + 1, length - 1)] += right
        moves[place, action, np.maximum(place - 1, 0)] += 1 - right
    start = (place < length // 2) / (length // 2)
    rewards = np.tile(place[:, None] / length, 2)
    logger, target = np.full((length, 2), 0.5), np.tile([0.2, 0.8], (length, 1))
    return World(start, moves, rewards, logger, target, horizon, noise=0.3)
