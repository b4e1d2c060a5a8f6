"""A cross-fitted model of the target's return.

Episodes fall in cells by their first state and action. A cell's H is the distribution of the
returns logged in it, weighted by W, so it is the target's and not the logging policy's. Weighting
by the whole of W also makes the mean over the cells right in the limit however coarse they are.

A cell with few episodes borrows from its parent, which is its state or its action, and that from
the whole log. Held-out error chooses the parent and the amount.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.sparse import block_diag, csc_array, diags_array, hstack, vstack

from estimators.arrays import Bools, Floats, Ints, encode, relative, stream
from estimators.caching import cached
from estimators.core.cdf.bins import reaching, valid
from estimators.core.cdf.models import (
    FirstActions,
    Model,
    by_episode,
    first_actions,
    scatter,
)
from estimators.core.cdf.support import Support
from estimators.data.nuisances import FitReport
from estimators.data.policy import Listed, Policy
from estimators.nuisance.checks import is_tabular
from estimators.nuisance.options import FitOptions
from estimators.runner import Runner

# Imaginary episodes that a cell takes from its parent.
_PRIORS = (0.0, 1.0, 4.0, 16.0, 64.0)
# Models are scored, and trees grown, at the target's quantiles of these levels.
_SCORED = np.linspace(0.05, 0.95, 7)
# Relative weights below this count as 0, so that their squares stay in float64.
_NEGLIGIBLE = 1e-100
_SCORE = "weighted mean squared error of the held-out P(G ≤ m), at several quantiles m"


@dataclass(frozen=True, eq=False)
class _Outcomes:
    """Each episode's relative weight, and whether its return is at most each scored quantile."""

    weights: Floats
    below: Floats

    @cached
    def sums(self) -> Floats:
        """W, W², and W times each column of `below`."""
        weights = self.weights[:, None]
        return np.hstack([weights, weights * weights, weights * self.below])


@dataclass(frozen=True, eq=False)
class _Fold:
    """The cells of one fold's model. `learned` and `held` are their totals of `_Outcomes.sums`."""

    target: csc_array
    logged: csc_array
    atoms: csc_array
    parents: dict[str, csc_array]
    learned: Floats
    held: Floats

    @classmethod
    def build(cls, state: Ints, first: FirstActions, own: Bools, outcomes: _Outcomes) -> Self:
        n, width = len(state), first.n_actions
        entries = np.flatnonzero(own[first.episode])
        episode = first.episode[entries]
        wanted = state[episode] * width + first.action[entries]
        cells = encode(np.append(state * width + first.logged, wanted))
        size, (cell, wanted) = len(cells.labels), np.split(cells.codes, [n])
        # If only this fold has any weight, there is nothing else to learn from.
        training = ~own if outcomes.weights[~own].any() else own
        logged, learning = (_membership(cell, size, rows) for rows in (own, training))
        atoms = csc_array((learning @ diags_array(outcomes.weights)).T)
        groups = map(encode, np.divmod(cells.labels, width))
        parents = [scatter(group.codes, len(group.labels)) for group in groups]
        return cls(
            by_episode(wanted, episode, first.chance[entries], (size, n)),
            logged,
            atoms,
            dict(zip(("state", "action"), parents, strict=True)),
            learning @ outcomes.sums,
            logged @ outcomes.sums,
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


def fit_model(
    policy: Policy,
    support: Support,
    log_weights: Floats,
    options: FitOptions,
    seed: int,
    runner: Runner,
) -> tuple[Model, FitReport]:
    """The model, and how it was fitted. Some episode must have a weight above 0."""
    outcomes = _outcomes(support, log_weights)
    log, listed = policy.log, isinstance(policy, Listed)
    fold = log.design.folds(options.folds, seed)
    first, starts = first_actions(policy), log.episodes.starts
    tabular, folds = is_tabular(log, options.value_method), []
    if not tabular:
        from estimators.nuisance.leaves import Leaves

        features, rng = log.need("state_features", "fitting")[starts], stream(seed, "returns")
        leaves = Leaves(features, outcomes.below, outcomes.weights, fold, options, rng)
    for own in range(fold.max() + 1):
        runner.progress(own / options.folds)
        state = log.state.codes[starts] if tabular and log.state else leaves.classes(own)
        folds.append(_Fold.build(state.astype(np.int64), first, fold == own, outcomes))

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
    details = "weighted returns by first state" if tabular else "weighted returns by leaf"
    if listed:
        details += f" and action; {prior:g} episodes borrowed from the same {parent}"
    else:
        details += f"; {prior:g} episodes borrowed from the whole log"
    scale = float(outcomes.weights.sum()) * outcomes.below.shape[1]
    scores = max(errors[best], 0) / scale, max(sum(part.blind_error for part in folds), 0) / scale
    method = "tabular" if tabular else "tree"
    return model, FitReport("return_model", method, len(folds), details, *scores, _SCORE)


def _outcomes(support: Support, log_weights: Floats) -> _Outcomes:
    weights = relative(log_weights)
    weights[weights < _NEGLIGIBLE] = 0
    cdf = valid(np.cumsum(np.bincount(support.places, weights)) / weights.sum())
    quantiles = reaching(cdf[None], _SCORED)[0]
    # Many levels may fall on one heavy return, which is then told apart from both neighbours.
    heavy = quantiles[np.diff(cdf, prepend=0)[quantiles] > _SCORED[0]]
    below = support.places[:, None] <= np.union1d(quantiles, heavy - 1)
    return _Outcomes(weights, below.astype(np.float64))
