"""Models H(m; s, a) of the target's return, as sparse maps from episodes to masses on returns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from estimators.arrays import Array, Floats, Ints, encode
from estimators.data.policy import Listed, Policy
from estimators.fields import LOGGED_Q, VALUES


@dataclass(frozen=True, eq=False)
class Model:
    """Each episode starts in a mix of cells: `target` holds the mix under π, and `logged` that of
    the logged action, both (cells × episodes). The matrices of `chain`, in turn, carry mass from
    the cells to `values`; without `values`, to the log's own episodes.

    So no matrix has a cell for each pair of an episode and a return.
    """

    target: csc_array
    logged: csc_array
    chain: tuple[csc_array, ...] = ()
    values: Floats | None = None

    def then(self, step: Callable[[csc_array], csc_array]) -> "Model":
        """The model with a linear step applied to what it puts out."""
        if self.chain:
            return Model(self.target, self.logged, (*self.chain[:-1], step(self.chain[-1])))
        return Model(step(self.target), step(self.logged))


def scatter(rows: Array, height: int, entries: Array | None = None) -> csc_array:
    """The matrix whose column j holds one entry, 1 by default, in row `rows[j]`."""
    entries = np.ones(len(rows)) if entries is None else entries
    return csc_array((entries, rows, np.arange(len(rows) + 1)), shape=(height, len(rows)))


def by_episode(rows: Array, episodes: Ints, entries: Floats, shape: tuple[int, int]) -> csc_array:
    """A (cells × episodes) matrix, from entries that are already in the order of the episodes."""
    pointers = np.append(0, np.cumsum(np.bincount(episodes, minlength=shape[1])))
    return csc_array((entries, rows, pointers), shape=shape)


@dataclass(frozen=True, eq=False)
class FirstActions:
    """What the target may do at the first step: entry k is `action[k]` in `episode[k]`, which it
    takes with chance `chance[k]`. `logged` is each episode's own first action. Actions are numbered
    from 0, and `ids` are the log's own numbers for them.
    """

    episode: Ints
    action: Ints
    chance: Floats
    logged: Ints
    ids: Ints

    @property
    def n_actions(self) -> int:
        return len(self.ids)

    def mixes(self, cell: Ints, n_cells: int) -> tuple[csc_array, csc_array]:
        """A model's `target` and `logged`, from the cell of each entry.

        A logged action that the target never takes has no weight, and needs no cell.
        """
        shape = (n_cells, len(self.logged))
        taken = np.flatnonzero(self.action == self.logged[self.episode])
        return (
            by_episode(cell, self.episode, self.chance, shape),
            by_episode(cell[taken], self.episode[taken], np.ones(len(taken)), shape),
        )


def first_actions(policy: Policy, by_action: bool = True) -> FirstActions:
    """Where the policy's actions cannot be listed, or without `by_action`, all count as one: a
    model is then of the first state alone.
    """
    starts, n = policy.log.episodes.starts, policy.log.episodes.n
    if not (by_action and isinstance(policy, Listed)):
        nothing = np.zeros(n, dtype=np.int64)
        return FirstActions(np.arange(n), nothing, np.ones(n), nothing, nothing[:1])
    episode, action, chance = policy.choices(starts)
    both = encode(np.append(policy.action[starts], action))
    return FirstActions(episode, both.codes[n:], chance, both.codes[:n], both.labels)


def point_masses(policy: Policy) -> Model:
    """H as a point mass at Q̂(s_0, a). It serves only to be corrected by the weights.

    The mean of point masses is not the point mass at their mean. So where the target's actions
    cannot be listed with their Q̂, both terms use V̂(s_0), which keeps the correction unbiased.
    """
    models, starts, n = policy.nuisances, policy.log.episodes.starts, policy.log.episodes.n
    q = models.state_action_value_prediction
    if q is not None and isinstance(policy, Listed):
        first = first_actions(policy)
        values = q[starts[first.episode], first.ids[first.action]]
        return Model(*first.mixes(np.arange(len(values)), len(values)), values=values)
    values, own = models.need(VALUES, "a point mass")[starts], np.arange(n)
    if not policy.deterministic:
        return Model(scatter(own, n), scatter(own, n), values=values)
    values = np.append(values, models.need(LOGGED_Q, "a point mass")[starts])
    return Model(scatter(own, 2 * n), scatter(own + n, 2 * n), values=values)
