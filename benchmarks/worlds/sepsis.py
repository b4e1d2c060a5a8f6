"""The ICU-Sepsis MDP (Choudhary, Gupta and Thomas, 2024), with its exact Q and ρ.

Only the package's data file is read: `pip install --no-deps icu-sepsis`.
"""

from functools import cached_property
from importlib.metadata import distribution

import numpy as np
from scipy.sparse import csr_array

DATA_FILE = "icu_sepsis/envs/assets/dynamics.npz"
# States from here on end the episode: death, survival, and a sink that follows both.
LIVING = 713
SURVIVAL = 714
BOLDNESS = 0.3


class Sampler:
    """Draws a column from given rows of a matrix of probabilities, by one sorted search."""

    def __init__(self, probabilities):
        self.matrix = csr_array(probabilities / probabilities.sum(axis=1, keepdims=True))
        self.cumulative = np.cumsum(self.matrix.data)

    def __call__(self, rng, rows):
        entry = np.searchsorted(self.cumulative, rows + rng.random(len(rows)))
        entry = np.clip(entry, self.matrix.indptr[rows], self.matrix.indptr[rows + 1] - 1)
        return self.matrix.indices[entry].astype(np.int64)


class Sepsis:
    """The clinicians log. The target takes the best action that they ever take in a state with
    chance 0.3, and otherwise does as they do. The return is 1 for survival, undiscounted.
    """

    def __init__(self):
        with np.load(distribution("icu-sepsis").locate_file(DATA_FILE)) as data:
            moves = data["tx_mat"][:LIVING].reshape(-1, len(data["d_0"]))
            self.start, self.logger = data["d_0"][:LIVING], data["expert_policy"][:LIVING]
            self.features = data["state_cluster_centers"][:LIVING]
        self.moves = csr_array(moves[:, :LIVING])
        self.rewards = moves[:, SURVIVAL].reshape(self.logger.shape)
        self._start, self._act, self._move = map(Sampler, (self.start[None], self.logger, moves))

    def _solve(self, state_value):
        q = np.zeros_like(self.rewards)
        while True:
            new = self.rewards + (self.moves @ state_value(q)).reshape(q.shape)
            if np.abs(new - q).max() < 1e-12:
                return new
            q = new

    @cached_property
    def target(self):
        optimal = self._solve(lambda q: q.max(axis=1))
        best = np.where(self.logger > 0, optimal, -1).argmax(axis=1)
        return (1 - BOLDNESS) * self.logger + BOLDNESS * np.eye(self.logger.shape[1])[best]

    @cached_property
    def q(self):
        """There is no time limit, so Q is the same at every step."""
        return self._solve(lambda q: (self.target * q).sum(axis=1))

    @property
    def value(self):
        return float(self.start @ (self.target * self.q).sum(axis=1))

    def visits(self, policy, horizon):
        """The chance of being in each state at each step."""
        visits = [self.start]
        for _ in range(horizon - 1):
            visits.append((visits[-1][:, None] * policy).ravel() @ self.moves)
        return np.array(visits)

    def steps(self, rng, n):
        """The episode, step, state, action and reward of each row, sorted by episode."""
        episode, state = np.arange(n), self._start(rng, np.zeros(n, dtype=np.int64))
        parts = []
        while len(episode):
            action = self._act(rng, state)
            arrival = self._move(rng, state * self.logger.shape[1] + action)
            parts.append([episode, np.full_like(state, len(parts)), state, action, arrival])
            episode, state = episode[arrival < LIVING], arrival[arrival < LIVING]
        rows = np.hstack(parts)
        *columns, arrival = rows[:, np.argsort(rows[0], kind="stable")]
        return *columns, (arrival == SURVIVAL).astype(np.float64)

    def sample(self, rng, n, exact=False):
        """A request's `data` for n episodes; with `exact`, the true Q and ρ are in it too."""
        episode, step, state, action, reward = self.steps(rng, n)
        data = {
            "trajectory_length": np.bincount(episode),
            "state": state,
            "action": action,
            "reward": reward,
            "pscore": self.logger[state, action],
            "evaluation_policy_action_dist": self.target[state],
        }
        if not exact:
            return data
        target, logged = (self.visits(p, step.max() + 1) for p in (self.target, self.logger))
        rho = target[step, state] / logged[step, state]
        ratio = self.target[state, action] / data["pscore"]
        return data | {
            "state_action_value_prediction": self.q[state],
            "state_marginal_importance_weight": rho,
            "state_action_marginal_importance_weight": rho * ratio,
        }
