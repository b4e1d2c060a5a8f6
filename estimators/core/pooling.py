"""From episodes to the design's units, so that nothing later needs to know of clusters.

A self-normalised sum sees a cluster as one long episode. With sample weights s, its weight at step
t is Σ s_i W_it over its episodes, and its signal is their mean under those weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from estimators.arrays import Floats, Ints, safe_log
from estimators.caching import cached
from estimators.core.weights import Weights
from estimators.data.design import Design
from estimators.data.episodes import Episodes


@dataclass(frozen=True, eq=False)
class EpisodeWeights:
    """log W_it for episode i at step t, as one block for each panel of `layout`.

    The layout is the design's episodes, or those as single steps. Whole episodes may have weights
    below 0: `logs` are then those of the sizes, and `signs` has an entry for each episode.
    """

    design: Design
    layout: Episodes
    logs: Sequence[Floats]
    signs: Floats | None = None

    @classmethod
    def of_whole_episodes(cls, design: Design, log_weights: Floats) -> Self:
        return cls(design, design.episodes.as_single_steps, single_steps(design, log_weights))

    def transformed(self, transform: Callable[[Floats], Floats]) -> Self:
        return replace(self, logs=self.layout.blocks(lambda index: transform(self.logs[index])))

    @property
    def largest(self) -> float:
        """The largest log weight of any episode."""
        return max(float(block.max()) for block in self.logs)

    @cached
    def by_unit(self) -> Weights:
        design, units = self.design, self._units
        if design.simple:
            return Weights(units, self.logs)
        if not design.clustered:
            return Weights(units, self._sampled, design.mass)
        pooled, panels = self._pooled, units.panels
        blocks = units.blocks(lambda index: panels[index].hold(panels[index].take(pooled)))
        return Weights(units, blocks, design.mass)

    def pool(self, signal: Sequence[Floats]) -> Sequence[Floats]:
        """A signal that is laid out as `logs`, as the units' signal."""
        if not self.design.clustered:
            return signal
        means, units = np.zeros(self._units.n_steps), self._units
        for index, panel in enumerate(self.layout.panels):
            np.add.at(means, self._rows[index], self._shares[index] * panel.logged(signal[index]))
        return units.blocks(lambda index: units.panels[index].take(means))

    @cached
    def shares(self) -> Floats:
        """Of whole-episode weights: each episode's share of its unit's."""
        if not self.design.clustered:
            return np.ones(self.layout.n)
        return self.design.episodes.collect(self._shares.__getitem__)

    @property
    def _units(self) -> Episodes:
        whole = self.layout is not self.design.episodes
        return self.design.units.as_single_steps if whole else self.design.units

    @cached
    def _sampled(self) -> Sequence[Floats]:
        """log s_i W_it"""
        logs, panels = self.logs, self.layout.panels
        sample = np.log(self.design.episodes.to_panel_order(self.design.weight))
        return self.layout.blocks(lambda index: logs[index] + sample[panels[index].span])

    @cached
    def _unit(self) -> Ints:
        return self.design.episodes.to_panel_order(self.design.unit)

    @cached
    def _rows(self) -> list[Ints]:
        """For each panel, the row of the units' layout that each logged step adds to."""
        starts = self._units.starts[self._unit]
        return [p.logged(starts[p.span] + np.arange(p.width)[:, None]) for p in self.layout.panels]

    @cached
    def _logged(self) -> list[Floats]:
        return [p.logged(block) for p, block in zip(self.layout.panels, self._sampled, strict=True)]

    @cached
    def _pooled(self) -> Floats:
        """The log weight at each row of the units' layout."""
        units = self._units
        pooled = _log_sums(self._rows, self._logged, units.n_steps)
        if self.layout.equal:
            return pooled
        # An episode that ends before its cluster does adds its last weight to every later step.
        lengths = self.layout.to_panel_order(self.layout.lengths)
        early = lengths < units.lengths[self._unit]
        last = np.concatenate([block[-1] for block in self._sampled])[early]
        ended = _log_sums([(units.starts[self._unit] + lengths)[early]], [last], units.n_steps)
        for panel in units.panels:
            carried = np.logaddexp.accumulate(panel.take(ended))
            panel.put(pooled, np.logaddexp(panel.take(pooled), carried))
        return pooled

    @cached
    def _shares(self) -> list[Floats]:
        """For each panel, each logged step's share of its unit's weight."""
        totals = np.where(self._pooled > -np.inf, self._pooled, 0.0)
        pairs = zip(self._rows, self._logged, strict=True)
        return [np.exp(logs - totals[rows]) for rows, logs in pairs]


def single_steps(design: Design, values: Floats) -> list[Floats]:
    """One value an episode, as the blocks of episodes that are single steps."""
    ordered = np.asarray(design.episodes.to_panel_order(values), dtype=np.float64)
    return [ordered[None, panel.span] for panel in design.episodes.panels]


def _log_sums(rows: list[Ints], logs: list[Floats], size: int) -> Floats:
    """log Σ exp(logs), by row."""
    peaks, totals = np.full(size, -np.inf), np.zeros(size)
    for where, values in zip(rows, logs, strict=True):
        np.maximum.at(peaks, where, values)
    peaks[peaks == -np.inf] = 0
    for where, values in zip(rows, logs, strict=True):
        np.add.at(totals, where, np.exp(values - peaks[where]))
    return np.asarray(peaks + safe_log(totals))
