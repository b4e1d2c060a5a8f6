"""Plain fitted Q evaluation, given the whole target. It needs no other interpreter."""

import numpy as np
from sklearn.kernel_approximation import Nystroem

from benchmarks.worlds.control import GAMMA
from benchmarks.worlds.control_logs import act, observations

N_FEATURES, PENALTY = 300, 1e-3


def plain_fqe(log, policy):
    """Means for a table; for features, Nyström ridge with values clipped to what rewards allow."""
    x, rng = observations(log), np.random.default_rng(0)
    rows = np.flatnonzero(log["terminated"] | ~log["truncated"])
    fit_then_value = (_table if x.ndim == 1 else _ridge)(x, log["action"], policy, rows, rng)
    reward, v = log["reward"], np.zeros(len(x))
    bounds = np.array([min(reward.min(), 0), max(reward.max(), 0)]) / (1 - GAMMA)
    for _ in range(log["step"].max() + 1):
        targets = reward + GAMMA * ~log["terminated"] * np.roll(v, -1)
        v = np.clip(fit_then_value(targets[rows]), *bounds)
    return float(v[log["step"] == 0].mean())


def _table(state, action, policy, rows, rng):
    chances = policy(np.arange(state.max() + 1))
    pair = (state * chances.shape[1] + action)[rows]
    count = np.maximum(np.bincount(pair, minlength=chances.size), 1)

    def fit_then_value(targets):
        q = np.bincount(pair, targets, chances.size) / count
        return np.sum(chances * q.reshape(chances.shape), axis=1)[state]

    return fit_then_value


def _ridge(x, action, policy, rows, rng):
    def features(logged, *others):
        mean, std = logged.mean(axis=0), logged.std(axis=0) + 1e-9
        kernel = Nystroem(n_components=N_FEATURES, random_state=0).fit((logged - mean) / std)
        made = (kernel.transform((each - mean) / std) for each in (logged, *others))
        return [np.column_stack([np.ones(len(x)), phi]) for phi in made]

    def solver(phi):
        return np.linalg.solve(phi.T @ phi + PENALTY * np.eye(phi.shape[1]), phi.T)

    x = x.astype(float)
    if action.ndim > 1:
        logged, target = features(*(np.hstack([x, a]) for a in (action, act(policy, x, rng)[0])))
        solve = solver(logged[rows])
        return lambda targets: target @ (solve @ targets)
    (phi,), chances = features(x), policy(x)
    taken = [action[rows] == a for a in range(chances.shape[1])]
    solvers = [solver(phi[rows[some]]) for some in taken]

    def fit_then_value(targets):
        theta = [solve @ targets[some] for solve, some in zip(solvers, taken, strict=True)]
        return np.sum(chances * (phi @ np.transpose(theta)), axis=1)

    return fit_then_value
