"""Each kind of term in a batch of resamples, from the sums of a few columns."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools, Floats, magnitude
from estimators.caching import cached
from estimators.core.terms import Mean, SelfNormalised, deviations
from estimators.inference.engine import stepwise
from estimators.inference.engine.columns import Columns, Pieces
from estimators.inference.engine.lifted import LIFT, Lifted
from estimators.inference.engine.lone_tail import LoneTail
from estimators.inference.engine.resampling import Batch

# With fewer effective units than this, a resample may miss nearly all of the sample weight.
_EVEN_UNITS = 60


@dataclass(frozen=True, eq=False)
class MeanResampler:
    term: Mean

    @cached
    def _scale(self) -> float:
        return magnitude(self.term.influence)

    @cached
    def _range(self) -> tuple[float, float]:
        return self.term.values.min(), self.term.values.max()

    @cached
    def columns(self) -> list[Columns]:
        """The influences and, where units differ in it, their mass."""
        design = self.term.design
        rows = [self.term.influence / self._scale, *([] if design.mass is None else [design.mass])]
        block = np.array(rows, dtype=np.float32)
        block *= np.abs(block) > 1e-30  # Subnormal numbers are slow, and too small to matter.
        panels, even = design.units.panels, design.effective_n >= _EVEN_UNITS
        return [Columns(design.units, len(block), lambda i: [(0, block[:, panels[i].span])], even)]

    def __call__(self, batch: Batch) -> tuple[Floats, Bools]:
        total, *mass = batch.sums[self.columns[0]].astype(np.float64)
        size = np.maximum(mass[0], 1e-30) if mass else self.term.design.n
        # Rounding must not take a rate of rare events below 0.
        values = np.clip(self.term.value + total * (self._scale / size), *self._range)
        return values, np.zeros(batch.size, dtype=bool)


@dataclass(frozen=True, eq=False)
class SelfNormalisedResampler:
    term: SelfNormalised
    lifted: Lifted

    @cached
    def _scales(self) -> Floats:
        """A bound on |y − mean| at each step, so that the float32 sums cannot overflow."""
        term, scales = self.term, np.zeros(len(self.term.means))
        for peak in term.by.each(lambda index: np.abs(term.signal[index]).max(axis=1)):
            np.maximum(scales[: len(peak)], peak, out=scales[: len(peak)])
        return np.maximum(2 * scales, 1e-200)

    @cached
    def columns(self) -> list[Columns]:
        """The weights, and the centred signal: float32 then rounds only the small deviations."""
        factors, units = (LIFT / self._scales)[:, None], self.term.by.units
        # Not through `self`: a cycle would keep the arrays until the next garbage collection.
        scaled, signal, means = self.term.by.scaled, self.term.signal, self.term.means
        height = units.shared_horizon

        def make(index: int) -> Pieces:
            block = deviations(scaled[index][:height], signal[index][:height], means)
            block *= factors[: len(block)]
            single = block.astype(np.float32)
            single *= np.abs(single) >= np.finfo(np.float32).smallest_normal
            return [(0, single)]

        return [self.lifted.columns, Columns(units, height, make, self.lifted.even)]

    @cached
    def _tail(self) -> LoneTail | None:
        term, first = self.term, self.term.by.units.shared_horizon
        if first == term.by.units.horizon:
            return None
        return LoneTail(
            term.by.logs[0][first:, 0], term.discounts[first:] * term.signal[0][first:, 0]
        )

    def __call__(self, batch: Batch) -> tuple[Floats, Bools]:
        """Each resample's value, with every Z_t recomputed, and whether one of them was 0."""
        term = self.term
        totals, ended = self.lifted.resampled_totals(batch.sums)
        shared = slice(len(totals))
        means = term.means[shared, None]
        shifts = batch.sums[self.columns[1]] * self._scales[shared, None]
        if ended is not None:
            shifts -= means * ended
        vanished = totals == 0
        empty = vanished.any(axis=0)
        if empty.any():
            np.divide(shifts, totals, out=shifts, where=~vanished)
            np.copyto(shifts, -means, where=vanished)
        else:
            shifts /= totals
        values = term.discounts[shared] @ term.means[shared] + term.discounts[shared] @ shifts
        if self._tail is not None:
            later, unweighted = self._tail.resample(*self.lifted.resampled_ends(batch.sums))
            values, empty = values + later, empty | unweighted
        if (imprecise := self.lifted.imprecise(totals, batch.sums)).any():
            values[imprecise], empty[imprecise] = stepwise.resample(term, batch.counts[imprecise])
        return _defined(term, values, empty)


@dataclass(frozen=True, eq=False)
class StepwiseResampler:
    """For the designs that `stepwise.suits`. It reads the counts, and no sums."""

    term: SelfNormalised
    columns: tuple[Columns, ...] = ()

    def __call__(self, batch: Batch) -> tuple[Floats, Bools]:
        return _defined(self.term, *stepwise.resample(self.term, batch.counts))


def _defined(term: SelfNormalised, values: Floats, empty: Bools) -> tuple[Floats, Bools]:
    return values if term.has_model else np.where(empty, np.nan, values), empty
