"""A dataset's columns, laid out episode by episode."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.datasets.dataset import Dataset
from estimators import Grouping
from estimators.arrays import Array, Bools, Ints, encode


@dataclass(frozen=True)
class Layout:
    """`first` is true at each episode's first step. `order` is the row of `dataset` at each step,
    and `origin` the analysis's row for each of those; None stands for 0, 1, 2, …
    """

    dataset: Dataset
    first: Bools
    order: Ints | None = None
    origin: Ints | None = None

    @classmethod
    def of(cls, dataset: Dataset, rows: Grouping) -> "Layout":
        first = np.zeros(dataset.n_rows, bool)
        first[np.cumsum(rows.lengths) - rows.lengths] = True
        return cls(dataset, first, rows.order)

    @cached_property
    def last(self) -> Bools:
        return np.append(self.first[1:], True)

    @cached_property
    def inside(self) -> Bools:
        """Whether each step and the next are of one episode."""
        return ~self.first[1:]

    @cached_property
    def episode(self) -> Ints:
        return np.cumsum(self.first) - 1

    def row(self, step: int) -> int:
        row = step if self.order is None else self.order[step]
        return int(row if self.origin is None else self.origin[row])

    def arranged(self, values: Array) -> Array:
        return values if self.order is None else values[self.order]

    def codes(self, name: str) -> Array:
        labels = self.dataset.labels(name)
        return self.arranged(labels if isinstance(labels, np.ndarray) else encode(labels).codes)

    def head(self, n_steps: int) -> "Layout":
        """The first episodes, up to the one that holds this many steps."""
        if n_steps >= len(self.first):
            return self
        return self._steps(np.arange(n_steps + self.last[n_steps - 1 :].argmax()))

    def filled(self, name: str) -> "Layout":
        """Without the steps at which this column has a gap."""
        if self.dataset.describe(name).fault is None or not (gaps := self.dataset.gaps(name)).any():
            return self
        return self._steps(np.flatnonzero(~self.arranged(gaps)))

    def _steps(self, steps: Ints) -> "Layout":
        rows = steps if self.order is None else self.order[steps]
        chosen, episode = np.sort(rows), np.cumsum(self.first[: steps.max(initial=0) + 1])[steps]
        return Layout(
            self.dataset.select(chosen),
            np.diff(episode, prepend=0) != 0,
            None if self.order is None else chosen.searchsorted(rows),
            chosen if self.origin is None else self.origin[chosen],
        )
