"""Policies that choose from lists, so that their size does not grow with the catalogue's."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from estimators.arrays import Array, Bools, Floats, Ints, encode, take
from estimators.caching import cached
from estimators.data.groups import Groups
from estimators.data.lists import Lists, find
from estimators.data.log import Log
from estimators.data.offers import Offer
from estimators.data.policy import MARKS, Choices, Listed, Values, as_indices
from estimators.lazy import picked
from estimators.runner import map_chunks

# One list over a large catalogue is not written out again for each of many rows.
_MOST_CHANCES = 5_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class OnLists(Listed):
    """At row i it takes an action of list `column[i]`, and the logged one with `chance[i]`."""

    lists: Lists
    chance: Floats
    labels: Array | None = None
    by_step: ClassVar[tuple[str, ...]] = (*Listed.by_step, "chance")
    # The field that has a value for each cell of the lists.
    by_cell: ClassVar[str]

    @property
    def prob(self) -> Floats:
        return self.chance

    @property
    def action_labels(self) -> Array | None:
        return self.log.action_labels if self.labels is None else self.labels

    @property
    def width(self) -> int:
        return self.lists.width

    def moved(self, log: Log, episodes: Ints, rows: Ints | None = None) -> Self:
        """With only the lists that it still reads, so that a small segment is little work."""
        made = super().moved(log, episodes, rows)
        used = encode(made.column)
        if 2 * len(used.labels) > len(self.lists):
            return made
        cells = self.lists.cells(used.labels)
        lists = Lists(self.lists.values[cells], self.lists.lengths[used.labels])
        values = {self.by_cell: take(getattr(self, self.by_cell), cells)}
        return replace(made, column=used.codes, lists=lists, **values)

    def can_list(self, n_rows: int) -> bool:
        mean_width = float(self.lists.lengths[self.column].mean())
        return n_rows * mean_width <= max(_MOST_CHANCES, 2 * len(self.lists.values))

    @abstractmethod
    def _chances(self, rows: Ints) -> Floats:
        """Of every action in their lists, at rows whose lists have one length."""

    def _distinct(self, rows: Ints) -> tuple[Ints, Ints]:
        """Some rows that stand for all of these, and which of them stands for each."""
        return rows, np.arange(len(rows))

    def _summed(self, rows: Ints, of: Callable[[Ints, Floats], Array], values: Array) -> Array:
        """For each row, what `of` makes of its list's `values` and of their chances."""
        rows, source = self._distinct(rows)
        runs = self.lists.runs(self.column[rows])

        def work(run: Ints) -> Array:
            return of(self.lists.block(self.column[rows[run]], values), self._chances(rows[run]))

        parts = np.concatenate(map_chunks(work, runs))
        return parts[np.argsort(np.concatenate(runs), kind="stable")[source]]

    def choices(self, rows: Ints) -> Choices:
        parts = []
        for run in self.lists.runs(self.column[rows]):
            chances = self._chances(rows[run])
            at, place = np.nonzero(chances)
            actions = self.lists.values[self.lists.starts[self.column[rows[run[at]]]] + place]
            parts.append((run[at], actions.astype(np.int64), chances[at, place]))
        row, action, chance = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(row, kind="stable")
        return Choices(row[order], action[order], chance[order])

    def probs(self, rows: Ints, actions: Ints) -> Floats:
        if not (len(rows) and len(actions)):
            return np.zeros((len(rows), len(actions)))
        order = np.argsort(actions)

        def spread(listed: Ints, chances: Floats) -> Floats:
            matrix = np.zeros((len(listed), len(actions) + 1))
            columns = np.append(order, -1)[find(actions[order], listed.ravel())]
            np.put_along_axis(matrix, columns.reshape(listed.shape), chances, axis=1)
            return matrix[:, :-1]

        return self._summed(rows, spread, self.lists.values)

    def expect(self, q: Floats) -> Values:
        def mean(run: Ints) -> Floats:
            listed = np.take_along_axis(q[run], self.lists.block(self.column[run]), axis=1)
            return np.einsum("ij,ij->i", listed, self._chances(run))  # type: ignore[no-any-return]

        return Values(picked(q, self.action), self.lists.each(self.column, mean))

    def marks(self, rows: Ints, rng: np.random.Generator) -> Array:
        _, own, size = self._indices
        directions = rng.standard_normal((size, MARKS))
        return self._summed(rows, lambda at, p: np.einsum("ij,ijk->ik", p, directions[at]), own)

    def kinds(self, rows: Ints) -> Ints:
        # Equal chances give equal marks but for the order of the sum, and unequal ones do not.
        return encode(self.marks(rows, np.random.default_rng(0))[:, 0].round(13)).codes

    @cached
    def _indices(self) -> tuple[Ints, Ints, int]:
        return as_indices(self.action, self.lists.values)

    def indexed(self) -> tuple[Ints, int]:
        return self._indices[0], self._indices[2]

    def mass_on(self, actions: Bools) -> float:
        marked, weight = actions[self._indices[1]], self.log.design.step_weight
        rows = np.flatnonzero(np.logical_or.reduceat(marked, self.lists.starts)[self.column])
        if not len(rows):
            return 0.0
        mass = self._mass(rows, marked)
        return float(mass.sum() if weight is None else mass @ weight[rows])

    def _mass(self, rows: Ints, marked: Bools) -> Floats:
        """On some cells of the lists, whose actions were never logged."""
        return self._summed(rows, lambda at, p: np.einsum("ij,ij->i", at, p), marked)

    def possible(self) -> Ints:
        return self.lists.values  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False, kw_only=True)
class Tabled(OnLists):
    """`chances` are laid out as the lists are. Many rows may share one list."""

    chances: Floats
    by_cell: ClassVar[str] = "chances"

    def _chances(self, rows: Ints) -> Floats:
        return self.lists.block(self.column[rows], self.chances)

    def _distinct(self, rows: Ints) -> tuple[Ints, Ints]:
        used = encode(self.column[rows])
        some = np.empty(len(used.labels), np.int64)
        some[used.codes] = rows
        return some, used.codes

    def chance_of_group(self, groups: Groups) -> Floats:
        lists = self.lists.holding(groups.of(self.lists.values))
        return lists.sum_where(self.column, groups.of(self.action), self.chances)

    def possible(self) -> Ints:
        return self.lists.values[self.chances > 0]  # type: ignore[no-any-return]


def tabled(log: Log, offer: Offer, chances: Floats, labels: Array | None = None) -> Tabled:
    own = chances[offer.lists.starts[offer.which] + offer.place] * (offer.place >= 0)
    return Tabled(log, offer.which, lists=offer.lists, chance=own, chances=chances, labels=labels)
