"""An estimate as a function of the episodes: its value, its linearisation, and its resamples.

Every estimator is a sum of two kinds of term, a mean and a self-normalised sum over steps. The
intervals know nothing else of it. Per-episode arrays here are in panel order, `Episodes.order`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.caching import cached
from estimators.core.weights import LIFT, Weights
from estimators.data.episodes import Episodes
from estimators.inference.engine import families
from estimators.inference.engine.columns import Columns, Pieces
from estimators.inference.engine.counts import Counts
from estimators.inference.engine.lone_tail import LoneTail
from estimators.inference.engine.resampling import Batch, resample_sums
from estimators.runner import Runner


@dataclass(frozen=True, eq=False)
class Mean:
    """The mean of one value an episode. It is NaN where a value is past float64."""

    episodes: Episodes
    values: Floats

    @cached
    def value(self) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float(self.values.mean())
        return mean if np.isfinite(mean) else np.nan

    @cached
    def influence(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.values - self.value

    @cached
    def _scale(self) -> float:
        return magnitude(self.influence)

    @cached
    def _range(self) -> tuple[float, float]:
        return self.values.min(), self.values.max()

    @cached
    def columns(self) -> list[Columns]:
        unit = (self.influence / self._scale).astype(np.float32)
        unit *= np.abs(unit) > 1e-30  # Subnormal numbers are slow, and too small to matter.
        panels = self.episodes.panels
        return [Columns(self.episodes, 1, lambda index: [(0, unit[None, panels[index].span])])]

    def resample(self, batch: Batch) -> tuple[Floats, Bools]:
        shift = batch.sums[self.columns[0]][0].astype(np.float64) * (self._scale / self.episodes.n)
        # Rounding must not take a rate of rare events below 0.
        return np.clip(self.value + shift, *self._range), np.zeros(batch.size, dtype=bool)


@dataclass(frozen=True, eq=False)
class Normalised:
    """Σ_t discount_t · (Σ_i W_it y_it) / (Σ_i W_it), with the signal y as one block a panel.

    Where a step's weights are all 0, the term is 0 if `has_model`, and the sum is NaN if not.
    """

    weights: Weights
    signal: Sequence[Floats]
    discounts: Floats
    has_model: bool

    @property
    def episodes(self) -> Episodes:
        return self.weights.episodes

    @cached
    def means(self) -> Floats:
        """The weighted mean of the signal at each step."""
        weights, scaled = self.weights, self.weights.scaled
        parts = weights.each(lambda index: np.vecdot(scaled[index], self.signal[index]))
        return weights.live_sum(parts) / np.maximum(weights.total, 1)

    @cached
    def value(self) -> float:
        defined = self.has_model or self.weights.total.all()
        return float(self.discounts @ self.means) if defined else np.nan

    def deviations(self, index: int) -> Floats:
        """W_it (y_it − mean_t) for one panel, in scaled weights."""
        return _deviations(self.weights.scaled[index], self.signal[index], self.means)

    @cached
    def influence(self) -> Floats:
        """The delta method: n Σ_t discount_t W_it (y_it − mean_t) / Z_t."""
        weights, panels = self.weights, self.weights.episodes.panels
        slopes = weights.episodes.n * self.discounts / np.maximum(weights.total, 1)
        later = (slopes * self.means) @ weights.carry
        parts = weights.each(lambda index: slopes[: panels[index].width] @ self.deviations(index))
        for index, held in weights.held:
            parts[index] -= later[panels[index].group] * held
        return np.concatenate(parts)

    @cached
    def _scales(self) -> Floats:
        """A bound on |y − mean| at each step, so that the float32 sums cannot overflow."""
        scales = np.zeros(len(self.means))
        for peak in self.weights.each(lambda index: np.abs(self.signal[index]).max(axis=1)):
            np.maximum(scales[: len(peak)], peak, out=scales[: len(peak)])
        return np.maximum(2 * scales, 1e-200)

    @cached
    def columns(self) -> list[Columns]:
        """The weights, and the centred signal: float32 then rounds only the small deviations."""
        factors = (LIFT / self._scales)[:, None]
        # Not through `self`: a cycle would keep the arrays until the next garbage collection.
        scaled, signal, means = self.weights.scaled, self.signal, self.means
        height = self.episodes.shared_horizon

        def make(index: int) -> Pieces:
            deviations = _deviations(scaled[index][:height], signal[index][:height], means)
            deviations *= factors[: len(deviations)]
            single = deviations.astype(np.float32)
            single *= np.abs(single) >= np.finfo(np.float32).smallest_normal
            return [(0, single)]

        return [self.weights.columns, Columns(self.episodes, height, make, self.weights.even)]

    @cached
    def _tail(self) -> LoneTail | None:
        first = self.episodes.shared_horizon
        if first == self.episodes.horizon:
            return None
        terms = self.discounts[first:] * self.signal[0][first:, 0]
        return LoneTail(self.weights.logs[0][first:, 0], terms)

    def resample(self, batch: Batch) -> tuple[Floats, Bools]:
        """Each resample's value, with every Z_t recomputed, and whether one of them was 0."""
        totals, ended = self.weights.resampled_totals(batch.sums)
        shared = slice(len(totals))
        means = self.means[shared, None]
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
        values = self.discounts[shared] @ self.means[shared] + self.discounts[shared] @ shifts
        if self._tail is not None:
            later, unweighted = self._tail.resample(*self.weights.resampled_ends(batch.sums))
            values, empty = values + later, empty | unweighted
        if not self.has_model:
            values[empty] = np.nan
        for row in np.flatnonzero(self.weights.imprecise(totals, batch.sums)):
            weights = self.weights.repeated(batch.counts[row])
            values[row] = Normalised(weights, self.signal, self.discounts, self.has_model).value
            empty[row] = not weights.total.all()
        return values, empty


def _deviations(scaled: Floats, signal: Floats, means: Floats) -> Floats:
    block = signal - means[: len(signal), None]
    block *= scaled
    return block


@dataclass(frozen=True, eq=False)
class Score:
    """An estimate: the sum of its `terms`, plus an `offset`.

    The offset serves a value that leans on a model, whose error only the doubly robust terms that
    correct it can show. `weights` are those of the terms, if they have any.
    """

    terms: tuple[Mean | Normalised, ...]
    weights: Weights | None = None
    offset: float = 0.0

    @property
    def n(self) -> int:
        return self.terms[0].episodes.n

    @property
    def centre(self) -> float:
        """The sum of the terms: what resamples and the linearisation vary around."""
        return sum(term.value for term in self.terms)

    @property
    def value(self) -> float:
        return self.centre + self.offset

    @cached
    def influence(self) -> Floats:
        """Each episode's value less the mean; for a self-normalised term, its linearisation."""
        first, *others = (term.influence for term in self.terms)
        return sum(others, first)

    @cached
    def std_error(self) -> float:
        """s/√n, or NaN where there is no value or only one episode."""
        if np.isnan(self.centre) or self.n < 2:
            return np.nan
        return spread(self.influence) / float(np.sqrt(self.n))


def magnitude(values: Floats) -> float:
    """The largest absolute value, or 1 if all are 0."""
    return float(max(values.max(), -values.min())) or 1.0


def spread(values: Floats) -> float:
    """The sample standard deviation, also of values whose squares are past float64."""
    scale = magnitude(values)
    return float((values / scale).std(ddof=1)) * scale if np.isfinite(scale) else np.inf


def bootstrap(
    episodes: Episodes,
    scores: Sequence[Score],
    n_resamples: int,
    seed: int,
    runner: Runner,
    extras: Sequence[Callable[[Counts], Floats]] = (),
) -> tuple[Floats, Bools]:
    """Each score's `centre` in the same resamples, and whether some Z_t was 0; both (scores, B).

    Each of `extras` maps counts in panel order to one value a resample, and adds a row.
    """
    terms = list(dict.fromkeys(term for score in scores for term in score.terms))
    columns = list(dict.fromkeys(columns for term in terms for columns in term.columns))

    def statistic(batch: Batch) -> Floats:
        rows = np.zeros((2, len(scores) + len(extras), batch.size))
        with np.errstate(over="ignore", invalid="ignore"):
            drawn = {term: term.resample(batch) for term in terms}
            for index, score in enumerate(scores):
                for term in score.terms:
                    rows[:, index] += drawn[term]
        for index, extra in enumerate(extras, len(scores)):
            parts = np.array_split(batch.counts, min(-(-batch.counts.size >> 20), batch.size))
            rows[0, index] = np.concatenate([extra(part) for part in parts])
        return rows.transpose(2, 0, 1)

    rows = resample_sums(statistic, episodes, columns, n_resamples, seed, runner)
    return rows[:, 0].T, rows[:, 1].T > 0


def bootstrap_seconds(episodes: Episodes, n_means: int, n_normalised: int) -> float:
    """The time on one core of a single resample, to within a factor of about four.

    Families take a twelfth of the plain time, or all of it where the weights prove uneven.
    """
    products = 1e-9 * episodes.n + 1e-10 * episodes.n * n_means
    products += 5e-11 * (episodes.n_steps + 4 * episodes.n) * n_normalised
    products /= 4 if families.suits(episodes) else 1
    return 1e-7 + products + 1e-8 * episodes.shared_horizon * n_normalised
