"""The distribution of the target's return, as a mixture of logged returns.

Episodes fall in cells by their first state and action. A cell's H is the distribution of the
returns logged in it, weighted by W, so it is the target's and not the logging policy's. Weighting
by the whole of W also makes the mean over the cells right in the limit however coarse they are.

A cell with few episodes borrows from its parent, which is its state or its action, and that from
the whole log. Held-out error chooses the parent and the amount.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.sparse import block_diag, csc_array, diags_array, hstack, vstack

from estimators.arrays import Bools, Floats, Ints, encode
from estimators.core.cdf.models import (
    FirstActions,
    Model,
    by_episode,
    first_actions,
    scatter,
)
from estimators.data.policy import Listed
from estimators.nuisance.crossfit import Fitted
from estimators.nuisance.return_model.task import ReturnTask, ScoredModel
from estimators.runner import Runner

# Imaginary episodes that a cell takes from its parent.
_PRIORS = (0.0, 1.0, 4.0, 16.0, 64.0)


@dataclass(frozen=True, eq=False)
class _Fold:
    """The cells of one fold's model. `learned` and `held` are their totals of `ReturnTask.sums`."""

    target: csc_array
    logged: csc_array
    atoms: csc_array
    parents: dict[str, csc_array]
    learned: Floats
    held: Floats

    @classmethod
    def build(cls, state: Ints, first: FirstActions, own: Bools, task: ReturnTask) -> Self:
        n, width = len(state), first.n_actions
        entries = np.flatnonzero(own[first.episode])
        episode = first.episode[entries]
        wanted = state[episode] * width + first.action[entries]
        cells = encode(np.append(state * width + first.logged, wanted))
        size, (cell, wanted) = len(cells.labels), np.split(cells.codes, [n])
        # If only this fold has any weight, there is nothing else to learn from.
        training = ~own if task.weights[~own].any() else own
        logged, learning = (_membership(cell, size, rows) for rows in (own, training))
        atoms = csc_array((learning @ diags_array(task.weights)).T)
        groups = map(encode, np.divmod(cells.labels, width))
        parents = [scatter(group.codes, len(group.labels)) for group in groups]
        return cls(
            by_episode(wanted, episode, first.chance[entries], (size, n)),
            logged,
            atoms,
            dict(zip(("state", "action"), parents, strict=True)),
            learning @ task.sums,
            logged @ task.sums,
        )

    def mixing(self, parent: str, prior: float) -> tuple[csc_array, csc_array]:
        """Two matrices: from cells to the groups that they borrow from, and from those groups back
        to cells, as the mass that each unit of weight there receives.
        """
        size, up = len(self.learned), self.parents[parent]
        sums = up @ self.learned
        kept, passed = _trust(self.learned, prior), up.T @ _trust(sums, prior)
        everything = scatter(np.zeros(size, dtype=np.int64), 1)
        shares = (kept, (1 - kept) * passed, (1 - kept) * (1 - passed))
        levels = (scatter(np.arange(size), size), up, everything)
        spread = vstack([m @ diags_array(s) for m, s in zip(levels, shares, strict=True)])
        groups = vstack(levels)
        gather = groups.T @ diags_array(_inverse(groups @ self.learned[:, 0]))
        return csc_array(spread), csc_array(gather)

    def error(self, parent: str, prior: float) -> float:
        """Σ W (1{G ≤ m} − H)² over the held-out episodes and the scored quantiles."""
        up = self.parents[parent]
        broader = _shrunk(up @ self.learned, self._pooled, prior)
        return self._error(_shrunk(self.learned, up.T @ broader, prior))

    @property
    def blind_error(self) -> float:
        return self._error(self._pooled)

    @property
    def _pooled(self) -> Floats:
        return np.asarray(self.learned[:, 2:].sum(axis=0) / self.learned[:, 0].sum())

    def _error(self, predicted: Floats) -> float:
        total, below = self.held[:, :1], self.held[:, 2:]
        return float(np.sum(below + predicted * (total * predicted - 2 * below)))


def _membership(cell: Ints, size: int, rows: Bools) -> csc_array:
    """(cells × episodes), with a 1 for each of the chosen episodes."""
    chosen = np.flatnonzero(rows)
    return by_episode(cell[chosen], chosen, np.ones(len(chosen)), (size, len(cell)))


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros(len(values)), where=values > 0)


def _trust(sums: Floats, prior: float) -> Floats:
    """The share of a group's H that comes from its own episodes, by their effective number."""
    effective = sums[:, 0] ** 2 * _inverse(sums[:, 1])
    return effective * _inverse(effective + prior)


def _shrunk(sums: Floats, broader: Floats, prior: float) -> Floats:
    own = sums[:, 2:] * _inverse(sums[:, 0])[:, None]
    return broader + _trust(sums, prior)[:, None] * (own - broader)


def learn(task: ReturnTask, runner: Runner) -> Fitted[ScoredModel]:
    assert task.log.state is not None
    state = task.log.state.codes[task.log.episodes.starts].astype(np.int64)
    model, details = fit_cells(task, lambda fold: state, runner)
    return Fitted(model, "tabular", f"weighted returns by first state{details}")


def fit_cells(
    task: ReturnTask, classes: Callable[[int], Ints], runner: Runner
) -> tuple[ScoredModel, str]:
    """`classes(fold)` puts every episode's first state in a class, without that fold's returns."""
    policy, fold, folds = task.folds.policy, task.folds.of_episode, []
    listed = isinstance(policy, Listed) and policy.can_list(policy.log.episodes.n)
    first = first_actions(policy, listed)
    for own in range(n := fold.max() + 1):
        runner.progress(own / n)
        folds.append(_Fold.build(classes(own), first, fold == own, task))

    choices = product(("state", "action") if listed else ("action",), _PRIORS)
    errors = {choice: sum(part.error(*choice) for part in folds) for choice in choices}
    parent, prior = best = min(errors, key=lambda choice: errors[choice])
    spread, gather = zip(*(part.mixing(*best) for part in folds), strict=True)
    model = Model(
        csc_array(vstack([part.target for part in folds])),
        csc_array(vstack([part.logged for part in folds])),
        (
            csc_array(block_diag(spread)),
            csc_array(block_diag(gather)),
            csc_array(hstack([part.atoms for part in folds])),
        ),
    )
    source = f"the same {parent}" if listed else "the whole log"
    details = f"{' and action' * listed}; {prior:g} episodes borrowed from {source}"
    return ScoredModel(model, (errors[best], sum(part.blind_error for part in folds))), details
