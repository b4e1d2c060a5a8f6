"""How rows form episodes, and dense panels over episodes of unequal length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Array, Bools, Floats, Ints
from estimators.caching import cached
from estimators.runner import map_chunks

# A panel this size stays in cache, yet is large enough to hide the cost of a NumPy call.
PANEL_CELLS = 1 << 17
PANEL_EPISODES = (64, 8192)
# Episodes share a width while padding adds at most this share of their steps, plus a few cells.
PADDING_SHARE = 0.25
PADDING_CELLS = 4096
# Past this many steps, memory matters more than a second pass: blocks are remade, not kept.
LARGE_LOG = 1 << 24


@dataclass(frozen=True, eq=False)
class Panel:
    """Episodes of similar length, seen as a dense (steps × episodes) block.

    `span` is the panel's place in `Episodes.order`, and `group` numbers the distinct widths from
    the widest down.
    """

    span: slice
    group: int
    width: int
    starts: Ints
    lengths: Ints

    @cached
    def live(self) -> Bools | None:
        """Which cells are logged steps; None where all are."""
        if self.lengths[-1] == self.width:
            return None
        return np.arange(self.width)[:, None] < self.lengths

    def take(self, column: Array) -> Floats:
        """A per-step column as a new block, with 0 after each episode's end."""
        first, cells = self.starts[0], self.width * len(self.starts)
        if self.live is None and self.starts[-1] + self.width - first == cells:
            block = column[first : first + cells].reshape(-1, self.width).T
            return np.array(block, dtype=np.float64, order="C")
        rows = self.starts + np.arange(self.width)[:, None]
        block = column.take(rows, mode="clip").astype(np.float64, copy=False)
        return block if self.live is None else np.where(self.live, block, 0.0)

    def put(self, column: Array, block: Floats) -> None:
        """The reverse of `take`: write the block's logged steps into a per-step column."""
        column[self.logged(self.starts + np.arange(self.width)[:, None])] = self.logged(block)

    def logged(self, block: Array) -> Array:
        """The cells of a block that are logged steps, as a vector."""
        return block.ravel() if self.live is None else block[self.live]

    def hold(self, block: Floats) -> Floats:
        """The block with each episode's last value repeated after its end."""
        if self.live is None:
            return block
        return np.where(self.live, block, block[self.lengths - 1, np.arange(len(self.lengths))])


@dataclass(frozen=True, eq=False)
class Episodes:
    """The layout of a log whose rows are sorted by episode, then by step."""

    lengths: Ints

    @property
    def n(self) -> int:
        return len(self.lengths)

    @cached
    def n_steps(self) -> int:
        return int(self.lengths.sum())

    @cached
    def horizon(self) -> int:
        return int(self.lengths.max())

    @property
    def equal(self) -> bool:
        return self.n * self.horizon == self.n_steps

    @cached
    def starts(self) -> Ints:
        """The first row of each episode."""
        return np.cumsum(self.lengths) - self.lengths

    @cached
    def ends(self) -> Ints:
        """The last row of each episode."""
        return self.starts + self.lengths - 1

    @cached
    def index(self) -> Ints:
        """The episode of each row."""
        return np.repeat(np.arange(self.n), self.lengths)

    @cached
    def step(self) -> Ints:
        """The step t of each row."""
        return np.arange(self.n_steps) - np.repeat(self.starts, self.lengths)

    @cached
    def order(self) -> Ints:
        """Episodes from the longest to the shortest: the order of the panels."""
        return np.arange(self.n) if self.equal else np.argsort(-self.lengths, kind="stable")

    @cached
    def panels(self) -> list[Panel]:
        """Blocks that hold every step once, in cells proportional to the number of steps."""
        starts, lengths = self.to_panel_order(self.starts), self.to_panel_order(self.lengths)
        panels = []
        for group, (first, stop) in enumerate([(0, self.n)] if self.equal else _groups(lengths)):
            width = int(lengths[first])
            size = min(max(PANEL_CELLS // width, PANEL_EPISODES[0]), PANEL_EPISODES[1])
            for low in range(first, stop, size):
                span = slice(low, min(low + size, stop))
                panels.append(Panel(span, group, width, starts[span], lengths[span]))
        return panels

    @cached
    def as_single_steps(self) -> "Episodes":
        """Each episode, in panel order, as one step, on panels that hold the same episodes."""
        return self if self.horizon == 1 else _SingleSteps(np.ones(self.n, dtype=np.int64), self)

    @cached
    def shared_horizon(self) -> int:
        """The horizon, less the steps of one episode that outlasts all the others by far."""
        first, *others = self.panels[:2]
        return others[0].width if others and len(first.lengths) == 1 else self.horizon

    def blocks(self, make: Callable[[int], Floats]) -> Sequence[Floats]:
        """`make(index)` for each panel. Treat the blocks as read-only."""
        indices = range(len(self.panels))
        return _Remade(make, indices) if self.n_steps > LARGE_LOG else map_chunks(make, indices)

    def to_panel_order(self, values: Array) -> Array:
        return values if self.equal else values[self.order]

    def collect(self, parts: list[Floats]) -> Floats:
        """One value an episode, in the log's order, from one array a panel."""
        joined = np.concatenate(parts)
        if self.equal:
            return joined
        values = np.empty_like(joined)
        values[self.order] = joined
        return values

    def rows_of(self, episodes: Ints) -> Ints:
        """The rows of these episodes, in their order."""
        lengths = self.lengths[episodes]
        shifts = self.starts[episodes] - (np.cumsum(lengths) - lengths)
        return np.asarray(np.repeat(shifts, lengths) + np.arange(lengths.sum()))

    def tail_sums(self, column: Array, gamma: float = 1.0) -> Floats:
        """Σ_{k ≥ t} γ^(k−t) x_k at each row, within its episode.

        Each pass doubles the steps that a cell covers. Nothing is subtracted or divided by γ^t, so
        long episodes stay exact, and a −∞ reaches only the rows up to its own.
        """
        sums = np.empty(self.n_steps)
        for panel in self.panels:
            block, reach = panel.take(column), 1
            while reach < panel.width:
                block[:-reach] += gamma**reach * block[reach:]
                reach *= 2
            panel.put(sums, block)
        return sums

    def following(self, column: Floats) -> Floats:
        """At each row, the next row's entry; 0 at the end of an episode."""
        following = np.roll(column, -1)
        following[self.ends] = 0.0
        return following

    def sum(self, column: Array) -> Floats:
        """Each episode's total of a per-step column."""
        if self.horizon == 1:
            return np.asarray(column, dtype=np.float64)
        if self.equal:
            return np.einsum("it->i", column.reshape(self.n, -1), dtype=np.float64)  # type: ignore[no-any-return]
        return np.add.reduceat(column, self.starts, dtype=np.float64)

    def returns(self, reward: Floats, gamma: float) -> Floats:
        """Each episode's discounted return, Σ γ^t r_t."""
        if gamma == 1 or self.horizon == 1:
            return self.sum(reward)
        discounts = gamma ** np.arange(self.horizon)
        if self.equal:
            return np.einsum("it,t->i", reward.reshape(self.n, -1), discounts)  # type: ignore[no-any-return]
        parts = map_chunks(lambda panel: discounts[: panel.width] @ panel.take(reward), self.panels)
        return self.collect(parts)


@dataclass(frozen=True)
class _Remade(Sequence[Floats]):
    make: Callable[[int], Floats]
    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        return self.make(self.indices[index])


@dataclass(frozen=True, eq=False)
class _SingleSteps(Episodes):
    source: Episodes

    @cached
    def panels(self) -> list[Panel]:
        spans = [panel.span for panel in self.source.panels]
        return [Panel(span, 0, 1, self.starts[span], self.lengths[span]) for span in spans]


def _groups(lengths: Ints) -> list[tuple[int, int]]:
    """Cut descending lengths into runs that can share a width with little padding."""
    stops = np.append(np.flatnonzero(np.diff(lengths)) + 1, len(lengths))
    steps = np.concatenate([[0], np.cumsum(lengths)])
    groups, first = [], 0
    while first < len(lengths):
        stops = stops[stops > first]
        allowed = (1 + PADDING_SHARE) * (steps[stops] - steps[first]) + PADDING_CELLS
        stop = int(stops[(stops - first) * lengths[first] <= allowed][-1])
        groups.append((first, stop))
        first = stop
    return groups
