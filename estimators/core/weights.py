"""The importance weights of the independent units, in log space, and their totals at each step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import LARGEST_LOG, Floats
from estimators.caching import cached
from estimators.data.episodes import Episodes
from estimators.runner import Result, map_chunks


@dataclass(frozen=True, eq=False)
class Weights:
    """log W_it for unit i at step t, as one (steps × units) block a panel.

    A unit that has ended keeps its last weight. Inside its panel the block repeats it. Past the
    panel's width it enters through `held` and `carry`, so that cost follows the logged steps.
    Linear weights are relative to exp(`shift`), the largest weight of each step. `mass` is the
    design's: what each unit would weigh if every ratio were 1.
    """

    units: Episodes
    logs: Sequence[Floats]
    mass: Floats | None = None

    @cached
    def shift(self) -> Floats:
        each = self._panel_peaks
        peaks = each[0] if len(each) == 1 else self.peaks(each)
        return np.where(peaks > -np.inf, peaks, 0.0)

    @cached
    def scaled(self) -> Sequence[Floats]:
        shift, blocks = self.shift[:, None], self.logs

        def scale(index: int) -> Floats:
            logs = blocks[index]
            block = logs - shift[: len(logs)]
            return np.exp(block, out=block)

        return self.units.blocks(scale)

    @cached
    def _panel_peaks(self) -> list[Floats]:
        return self.each(lambda index: self.logs[index].max(axis=1))

    def each(self, work: Callable[[int], Result]) -> list[Result]:
        """`work` on the index of each panel."""
        return map_chunks(work, range(len(self.logs)))

    @cached
    def group_peaks(self) -> Floats:
        """The largest last log weight among the panels of each width."""
        peaks = np.full(self.units.panels[-1].group + 1, -np.inf)
        for panel, peak in zip(self.units.panels, self._panel_peaks, strict=True):
            peaks[panel.group] = max(peaks[panel.group], peak[-1])
        return peaks

    @cached
    def held(self) -> list[tuple[int, Floats]]:
        """For each panel that ends early: its index, and its last weights relative to its group."""
        if not self.units.panels[-1].group:
            return []
        peaks = np.where(self.group_peaks > -np.inf, self.group_peaks, 0.0)
        return [
            (index, np.exp(self.logs[index][-1] - peaks[panel.group]))
            for index, panel in enumerate(self.units.panels)
            if panel.group
        ]

    @cached
    def carry(self) -> Floats:
        """(steps × groups): what a group's `held` weight of 1 adds to each step's scaled total."""
        carry = np.zeros((self.units.horizon, len(self.group_peaks)))
        for group, width in {panel.group: panel.width for panel in self.units.panels}.items():
            carry[width:, group] = np.exp(self.group_peaks[group] - self.shift[width:])
        return carry

    def live_sum(self, parts: Iterable[Floats]) -> Floats:
        """Add up one per-step array from each panel."""
        total = np.zeros(self.units.horizon)
        for part in parts:
            total[: len(part)] += part
        return total

    def _step_sums(self, add: Callable[[Floats, slice], Floats], power: int = 1) -> Floats:
        """Add up, at each step, something of this `power` in the scaled weights of some units."""
        panels, scaled = self.units.panels, self.scaled
        sums = self.live_sum(self.each(lambda index: add(scaled[index], panels[index].span)))
        if self.held:
            ended = np.zeros(self.carry.shape[1])
            for index, held in self.held:
                ended[panels[index].group] += add(held, panels[index].span)
            sums += self.carry**power @ ended
        return sums

    @cached
    def total(self) -> Floats:
        """Z_t in scaled units: 0 where no episode follows the target, else at least 1."""
        return self._step_sums(lambda block, _: block.sum(axis=-1))

    @cached
    def means(self) -> Floats:
        """The mean weight at each step."""
        return self.total * np.exp(np.minimum(self.shift, LARGEST_LOG)) / self.units.n

    @cached
    def effective_sample_size(self) -> Floats:
        """(Σ W)² / Σ W² at each step."""
        squares = self._step_sums(lambda block, _: np.vecdot(block, block), power=2)
        return self.total**2 / np.maximum(squares, 1)

    @cached
    def least_size(self) -> float:
        return float(self.effective_sample_size.min())

    @cached
    def scatter(self) -> Floats:
        """The mean square, at each step, of a unit's weight over the mean weight less its mass."""
        n, mass = self.units.n, self.mass
        scatter = n / np.maximum(self.effective_sample_size, 1) - 1
        if mass is not None:
            products = self._step_sums(lambda block, span: block @ mass[span])
            scatter += 1 + mass @ mass / n - 2 * products / np.maximum(self.total, 1)
        return np.maximum(scatter, 0)

    def worst_step(self, n_steps: int | None = None) -> int:
        """Of the first steps that have any weight, the one of least effective sample size."""
        sizes = self.effective_sample_size[:n_steps]
        return int(np.where(sizes > 0, sizes, np.inf).argmin())

    def at(self, step: int) -> Floats:
        """Each unit's scaled weight at one step, as a new array."""
        return self.units.joined(lambda index: self.of_panel(index, step))

    def of_panel(self, index: int, step: int) -> Floats:
        if step < self.units.panels[index].width:
            return self.scaled[index][step]  # type: ignore[no-any-return]
        return np.exp(self.logs[index][-1] - self.shift[step])  # type: ignore[no-any-return]

    def peaks(self, panel_peaks: Iterable[Floats]) -> Floats:
        """The largest entry at each step, where a panel's last entry stands for all later steps."""
        peaks, after = np.full((2, self.units.horizon + 1), -np.inf)
        for peak in panel_peaks:
            width = len(peak)
            np.maximum(peaks[:width], peak, out=peaks[:width])
            after[width] = max(after[width], peak[-1])
        return np.maximum(peaks, np.maximum.accumulate(after))[:-1]
