"""Weights in single precision, which halves the time of summing them over resamples."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Array, Bools, Floats, safe_log
from estimators.caching import cached
from estimators.core.weights import Weights
from estimators.inference.engine.columns import Columns, Pieces, Singles, Sums, product

# Each step's largest weight is lifted near the top of float32's range, and weights that would fall
# to the slow subnormal end are dropped.
LIFT = 2.0**90
_DROPPED = 2.0**-100


@dataclass(frozen=True, eq=False)
class Lifted:
    weights: Weights

    @cached
    def columns(self) -> Columns:
        """Lifted weights by step, then a row for the ended units of each group.

        The widest group never ends. Where it is a lone unit, its row counts that unit.
        """
        horizon, panels = self.weights.units.shared_horizon, self.weights.units.panels
        scaled, held = self.weights.scaled, dict(self.weights.held)

        def make(index: int) -> Pieces:
            pieces = [(0, _lifted(scaled[index][:horizon]))]
            if panels[index].width > horizon:
                pieces.append((horizon, np.ones((1, 1), np.float32)))
            if index in held:
                pieces.append((horizon + panels[index].group, _lifted(held[index][None])))
            return pieces

        return Columns(
            self.weights.units, horizon + bool(held) * self.weights.carry.shape[1], make, self.even
        )

    @cached
    def even(self) -> bool:
        """Whether every resample, but for a chance near e⁻³⁰, keeps a thousandth of each Z_t."""
        enough = (self.weights.effective_sample_size >= 60) | (self.weights.total == 0)
        if enough.all():
            return True
        caps = 1e-4 * self.weights.total[:, None]
        capped = self.weights.live_sum(
            np.minimum(block, caps[: len(block)]).sum(1) for block in self.weights.scaled
        )
        return bool((enough | (capped >= 60 * caps[:, 0])).all())

    def resampled_totals(self, sums: Sums) -> tuple[Array, Floats | None]:
        """Each resample's lifted Z_t, of shape (steps, R), and the part of it from `held`."""
        live, ended = np.split(sums[self.columns], [self.weights.units.shared_horizon])
        if not self.weights.held:
            return live, None
        carried = product(self.weights.carry[: len(live)], ended)
        return live + carried, carried

    def resampled_ends(self, sums: Sums) -> tuple[Floats, Floats]:
        """Each resample's count of the lone unit, and log Σ of the others' last weights."""
        count, *groups = sums[self.columns][self.weights.units.shared_horizon :].astype(np.float64)
        logs = safe_log(np.maximum(groups, 0) / LIFT) + self.weights.group_peaks[1:, None]
        return np.rint(count), np.logaddexp.reduce(logs)

    def imprecise(self, totals: Array, sums: Sums) -> Bools:
        """Which resamples drew only weights so small that float32 may have lost them."""
        least = _DROPPED * 4096 * self.weights.units.n
        small = totals < least
        if small.any():
            small &= self._drops[: len(totals), None]
        if len(totals) < self.weights.units.horizon and self._drops_ended:
            small = np.vstack([small, sums[self.columns][len(totals) + 1 :] < least])
        return np.asarray(small.any(axis=0))

    @cached
    def _drops_ended(self) -> bool:
        """Whether any last weight above 0 is near or past the end of float32 in its group."""
        return any(
            (self.weights.logs[index][-1][held < 2 * _DROPPED / LIFT] > -np.inf).any()
            for index, held in self.weights.held
        )

    @cached
    def _drops(self) -> Bools:
        """The steps whose smallest weight above 0 is near or past the end of float32."""
        lowest = -self.weights.peaks(
            -logs.min(1, where=logs > -np.inf, initial=np.inf) for logs in self.weights.logs
        )
        return lowest - self.weights.shift < np.log(2 * _DROPPED / LIFT)  # type: ignore[no-any-return]


def _lifted(scaled: Floats) -> Singles:
    block = np.multiply(scaled, LIFT, out=np.empty(scaled.shape, np.float32), casting="same_kind")
    block *= block >= _DROPPED
    return block
