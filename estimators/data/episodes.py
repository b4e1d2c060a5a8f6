"""How rows form episodes, and dense panels over episodes of unequal length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Array, Bools, Floats, Ints, ranges
from estimators.caching import cached
from estimators.lazy import in_parts, too_long, widened
from estimators.runner import RUN_CELLS, map_chunks, runs

# A panel has about `RUN_CELLS` cells, within these numbers of episodes.
PANEL_EPISODES = (64, RUN_CELLS)
# Episodes share a width while padding adds at most this share of their steps, plus a few cells.
PADDING_SHARE = 0.25
PADDING_CELLS = 4096


@dataclass(frozen=True, eq=False)
class Panel:
    """Episodes of similar length, seen as a dense (steps × episodes) block.

    `span` is the panel's place in `Episodes.order`, and `group` numbers the distinct widths from
    the widest down.
    """

    span: slice
    group: int
    width: int
    lengths: Ints
    # The first row of each episode; or, if all are as long and lie in turn, just their rows.
    place: Ints | slice

    @cached
    def live(self) -> Bools | None:
        """Which cells are logged steps; None where all are."""
        if self.lengths[-1] == self.width:
            return None
        return np.arange(self.width)[:, None] < self.lengths

    @property
    def rows(self) -> Ints:
        """The row of each cell."""
        if isinstance(self.place, slice):
            return np.arange(self.place.start, self.place.stop).reshape(-1, self.width).T
        return self.place + np.arange(self.width)[:, None]

    def view(self, column: Array) -> Array:
        """A per-step column as a block, with 0 after each episode's end. Treat it as read-only."""
        if isinstance(self.place, slice):
            return column[self.place].reshape(-1, self.width).T
        block = column.take(self.rows, mode="clip")
        return block if self.live is None else np.where(self.live, block, 0.0)

    def take(self, column: Array) -> Floats:
        """As `view`, but a new block of floats."""
        copy = isinstance(self.place, slice) or None
        return np.array(self.view(column), dtype=np.float64, order="C", copy=copy)

    def put(self, column: Array, block: Floats) -> None:
        """The reverse of `take`: write the block's logged steps into a per-step column."""
        column[self.logged(self.rows)] = self.logged(block)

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

    def firsts(self, column: Array) -> Array:
        """A per-step column at each episode's first step."""
        return column if self.horizon == 1 else column[self.starts]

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
        lengths, panels = self.to_panel_order(self.lengths), []
        for group, (first, stop) in enumerate([(0, self.n)] if self.equal else _groups(lengths)):
            width = int(lengths[first])
            size = min(max(RUN_CELLS // width, PANEL_EPISODES[0]), PANEL_EPISODES[1])
            for span in runs(first, stop, size):
                panels.append(Panel(span, group, width, lengths[span], self._place(span, width)))
        return panels

    def _place(self, span: slice, width: int) -> Ints | slice:
        if self.equal:
            return slice(span.start * width, span.stop * width)
        episodes = self.order[span]
        starts, cells = self.starts[episodes], width * len(episodes)
        in_turn = self.lengths[episodes[-1]] == width and starts[-1] + width - starts[0] == cells
        return slice(starts[0], starts[0] + cells) if in_turn else starts

    @property
    def as_single_steps(self) -> "Episodes":
        """Each episode, in panel order, as one step, on panels that hold the same episodes."""
        return self if self.horizon == 1 else self._single_steps

    @cached
    def _single_steps(self) -> "Episodes":
        return _SingleSteps(np.ones(self.n, dtype=np.int64), [panel.span for panel in self.panels])

    @cached
    def shared_horizon(self) -> int:
        """The horizon, less the steps of one episode that outlasts all the others by far."""
        first, *others = self.panels[:2]
        return others[0].width if others and len(first.lengths) == 1 else self.horizon

    def blocks(self, make: Callable[[int], Floats]) -> Sequence[Floats]:
        """`make(index)` for each panel. Treat the blocks as read-only."""
        indices = range(len(self.panels))
        return _Remade(make, indices) if too_long(self.n_steps) else map_chunks(make, indices)

    def joined(self, part: Callable[[int], Floats]) -> Floats:
        """One value an episode, in panel order, from `part(index)` for each panel."""
        if not too_long(self.n):
            return np.concatenate(map_chunks(part, range(len(self.panels))))
        return in_parts(part, [*(panel.span.start for panel in self.panels), self.n], np.float64)

    def to_panel_order(self, values: Array) -> Array:
        return values if self.equal else values[self.order]

    def collect(self, part: Callable[[int], Floats]) -> Floats:
        """As `joined`, in the log's order."""
        joined = self.joined(part)
        if self.equal:
            return joined
        values = np.empty(self.n)
        values[self.order] = joined
        return values

    def rows_of(self, episodes: Ints) -> Ints:
        """The rows of these episodes, in their order."""
        return ranges(self.starts[episodes], self.lengths[episodes])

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
            return widened(column, np.float64)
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
        panels = self.panels
        return self.collect(lambda i: discounts[: panels[i].width] @ panels[i].take(reward))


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
    spans: list[slice]

    @cached
    def panels(self) -> list[Panel]:
        return [Panel(span, 0, 1, self.lengths[span], span) for span in self.spans]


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
