"""Cross-fitting: each episode is predicted by a model that never saw it."""

import numpy as np

from estimators.arrays import Ints
from estimators.data.episodes import Episodes


def stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator for one purpose, so that no fit depends on which others were made."""
    return np.random.default_rng([seed, *purpose.encode()])


def assign_folds(episodes: Episodes, folds: int, seed: int) -> Ints:
    """The fold of each episode, from 0 to min(folds, n) − 1.

    Episodes are dealt from the longest down, in random order among equals. So whenever two
    episodes reach a step, every fold has another to learn that step from.
    """
    shuffled = stream(seed, "folds").permutation(episodes.n)
    dealt = shuffled[np.argsort(-episodes.lengths[shuffled], kind="stable")]
    fold = np.empty(episodes.n, dtype=np.int64)
    fold[dealt] = np.arange(episodes.n) % folds
    return fold
