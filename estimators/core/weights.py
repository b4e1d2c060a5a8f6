"""Importance weights, in log space, and their totals at each step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from estimators.arrays import Array, Bools, Floats, safe_log
from estimators.caching import cached
from estimators.data.episodes import Episodes
from estimators.data.log import Log
from estimators.inference.engine.columns import Columns, Pieces, Singles, Sums, product
from estimators.runner import map_chunks

Scheme = Literal["trajectory", "per_decision", "state", "state_action"]
MARGINAL_FIELDS: dict[Scheme, str] = {
    "state": "state_marginal_importance_weight",
    "state_action": "state_action_marginal_importance_weight",
}

# Resamples are summed in float32. Each step's largest weight is lifted near the top of its range,
# and weights that would fall to the slow subnormal end are dropped.
LIFT = 2.0**90
_DROPPED = 2.0**-100


def make_weights(log: Log, scheme: Scheme, k: int = 0) -> "Weights":
    """W_it. Trajectory weights come as a single step, to be paired with each episode's return."""
    episodes, log_ratio = log.episodes, log.log_ratio
    if scheme == "trajectory":
        whole, totals = episodes.as_single_steps, episodes.to_panel_order(episodes.sum(log_ratio))
        return Weights(whole, [panel.take(totals) for panel in whole.panels])
    marginal = None
    if scheme != "per_decision" and k < episodes.horizon:
        marginal = log.need(MARGINAL_FIELDS[scheme], "marginal weights")

    def block(index: int) -> Floats:
        panel = episodes.panels[index]
        ratios = panel.take(log_ratio)
        if marginal is None or k >= panel.width:
            return _accumulate(ratios)
        # ρ(s, a) already holds its own step's ratio; ρ(s) does not.
        window = k + 1 if scheme == "state" else k
        logs = _window_sums(ratios, window)
        logs[k:] += safe_log(panel.take(marginal)[: panel.width - k])
        return panel.hold(logs)

    return Weights(episodes, episodes.blocks(block))


def _accumulate(block: Array) -> Array:
    """Running sums down the steps, in place."""
    if len(block) > block.shape[1]:
        return np.cumsum(block, axis=0, out=block)
    for step in range(1, len(block)):  # Several times faster than cumsum on wide blocks.
        block[step] += block[step - 1]
    return block


def _window_sums(ratios: Floats, window: int) -> Floats:
    """The sum of the last `window` log ratios at each step. It overwrites the ratios."""
    if window == 1:
        return ratios
    # Sums of 1, 2, 4, … terms. A difference of running sums would lose the small beside the huge.
    sums, covered = np.zeros_like(ratios), 0
    for bit in range(window.bit_length()):
        size = 1 << bit
        if bit:
            ratios[size // 2 :] += ratios[: -(size // 2)].copy()
        if window & size:
            sums[covered:] += ratios[: len(ratios) - covered]
            covered += size
    return sums


@dataclass(frozen=True, eq=False)
class Weights:
    """log W_it, as one (steps × episodes) block a panel.

    An episode that has ended keeps its last weight. Inside its panel the block repeats it. Past
    the panel's width it enters through `held` and `carry`, so that cost follows the logged steps.
    Linear weights are relative to exp(`shift`), the largest weight of each step.
    """

    episodes: Episodes
    logs: Sequence[Floats]

    def transformed(self, transform: Callable[[Floats], Floats]) -> "Weights":
        return Weights(
            self.episodes, self.episodes.blocks(lambda index: transform(self.logs[index]))
        )

    def repeated(self, counts: Array) -> "Weights":
        """The weights of a resample in which each episode stands `counts` times."""
        panels = self.episodes.panels
        logs = [log + safe_log(counts[p.span]) for p, log in zip(panels, self.logs, strict=True)]
        return Weights(self.episodes, logs)

    @cached
    def shift(self) -> Floats:
        peaks = self._peaks(self._panel_peaks)
        return np.where(peaks > -np.inf, peaks, 0.0)

    @cached
    def scaled(self) -> Sequence[Floats]:
        shift, blocks = self.shift[:, None], self.logs

        def scale(index: int) -> Floats:
            logs = blocks[index]
            block = logs - shift[: len(logs)]
            return np.exp(block, out=block)

        return self.episodes.blocks(scale)

    @cached
    def _panel_peaks(self) -> list[Floats]:
        return self.each(lambda index: self.logs[index].max(axis=1))

    def each(self, work: Callable[[int], Floats]) -> list[Floats]:
        """`work` on the index of each panel."""
        return map_chunks(work, range(len(self.logs)))

    @cached
    def _group_peaks(self) -> Floats:
        """The largest last log weight among the panels of each width."""
        peaks = np.full(self.episodes.panels[-1].group + 1, -np.inf)
        for panel, peak in zip(self.episodes.panels, self._panel_peaks, strict=True):
            peaks[panel.group] = max(peaks[panel.group], peak[-1])
        return peaks

    @cached
    def held(self) -> list[tuple[int, Floats]]:
        """For each panel that ends early: its index, and its last weights relative to its group."""
        peaks = np.where(self._group_peaks > -np.inf, self._group_peaks, 0.0)
        return [
            (index, np.exp(self.logs[index][-1] - peaks[panel.group]))
            for index, panel in enumerate(self.episodes.panels)
            if panel.group
        ]

    @cached
    def carry(self) -> Floats:
        """(steps × groups): what a group's `held` weight of 1 adds to each step's scaled total."""
        carry = np.zeros((self.episodes.horizon, len(self._group_peaks)))
        for group, width in {panel.group: panel.width for panel in self.episodes.panels}.items():
            carry[width:, group] = np.exp(self._group_peaks[group] - self.shift[width:])
        return carry

    def live_sum(self, parts: Iterable[Floats]) -> Floats:
        """Add up one per-step array from each panel."""
        total = np.zeros(self.episodes.horizon)
        for part in parts:
            total[: len(part)] += part
        return total

    @cached
    def _power_sums(self) -> Floats:
        """Σ_i W_it and Σ_i W_it² at each step, in scaled units."""
        scaled = self.scaled
        parts = self.each(lambda index: _two_powers(scaled[index]))
        sums = np.array([self.live_sum(part[row] for part in parts) for row in (0, 1)])
        if self.held:
            ended = np.zeros((2, self.carry.shape[1]))
            for index, held in self.held:
                ended[:, self.episodes.panels[index].group] += _two_powers(held)
            sums += self.carry @ ended[0], self.carry**2 @ ended[1]
        return sums

    @cached
    def total(self) -> Floats:
        """Z_t in scaled units: 0 where no episode follows the target, else at least 1."""
        return self._power_sums[0]  # type: ignore[no-any-return]

    @cached
    def effective_sample_size(self) -> Floats:
        """(Σ W)² / Σ W² at each step."""
        return self.total**2 / np.maximum(self._power_sums[1], 1)  # type: ignore[no-any-return]

    @cached
    def columns(self) -> Columns:
        """Lifted weights by step, then a row for the ended episodes of each group.

        The widest group never ends. Where it is a lone episode, its row counts that episode.
        """
        horizon, panels = self.episodes.shared_horizon, self.episodes.panels
        scaled, held = self.scaled, dict(self.held)

        def make(index: int) -> Pieces:
            pieces = [(0, _lifted(scaled[index][:horizon]))]
            if panels[index].width > horizon:
                pieces.append((horizon, np.ones((1, 1), np.float32)))
            if index in held:
                pieces.append((horizon + panels[index].group, _lifted(held[index][None])))
            return pieces

        return Columns(self.episodes, horizon + bool(held) * self.carry.shape[1], make, self.even)

    @cached
    def even(self) -> bool:
        """Whether every resample, but for a chance near e⁻³⁰, keeps a thousandth of each Z_t."""
        enough = (self.effective_sample_size >= 60) | (self.total == 0)
        if enough.all():
            return True
        caps = 1e-4 * self.total[:, None]
        capped = self.live_sum(
            np.minimum(block, caps[: len(block)]).sum(1) for block in self.scaled
        )
        return bool((enough | (capped >= 60 * caps[:, 0])).all())

    def resampled_totals(self, sums: Sums) -> tuple[Array, Floats | None]:
        """Each resample's lifted Z_t, of shape (steps, R), and the part of it from `held`."""
        live, ended = np.split(sums[self.columns], [self.episodes.shared_horizon])
        if not self.held:
            return live, None
        carried = product(self.carry[: len(live)], ended)
        return live + carried, carried

    def resampled_ends(self, sums: Sums) -> tuple[Floats, Floats]:
        """Each resample's count of the lone episode, and log Σ of the others' last weights."""
        count, *groups = sums[self.columns][self.episodes.shared_horizon :].astype(np.float64)
        logs = safe_log(np.maximum(groups, 0) / LIFT) + self._group_peaks[1:, None]
        return np.rint(count), np.logaddexp.reduce(logs)

    def imprecise(self, totals: Array, sums: Sums) -> Bools:
        """Which resamples drew only weights so small that float32 may have lost them."""
        least = _DROPPED * 4096 * self.episodes.n
        small = totals < least
        if small.any():
            small &= self._drops[: len(totals), None]
        if len(totals) < self.episodes.horizon and self._drops_ended:
            small = np.vstack([small, sums[self.columns][len(totals) + 1 :] < least])
        return np.asarray(small.any(axis=0))

    @cached
    def _drops_ended(self) -> bool:
        """Whether any last weight above 0 is near or past the end of float32 in its group."""
        return any(
            (self.logs[index][-1][held < 2 * _DROPPED / LIFT] > -np.inf).any()
            for index, held in self.held
        )

    @cached
    def _drops(self) -> Bools:
        """The steps whose smallest weight above 0 is near or past the end of float32."""
        lowest = -self._peaks(
            -logs.min(1, where=logs > -np.inf, initial=np.inf) for logs in self.logs
        )
        return lowest - self.shift < np.log(2 * _DROPPED / LIFT)  # type: ignore[no-any-return]

    def _peaks(self, panel_peaks: Iterable[Floats]) -> Floats:
        """The largest entry at each step, where a panel's last entry stands for all later steps."""
        peaks, after = np.full((2, self.episodes.horizon + 1), -np.inf)
        for peak in panel_peaks:
            width = len(peak)
            np.maximum(peaks[:width], peak, out=peaks[:width])
            after[width] = max(after[width], peak[-1])
        return np.maximum(peaks, np.maximum.accumulate(after))[:-1]


def _two_powers(block: Floats) -> Floats:
    return np.array([block.sum(axis=-1), np.vecdot(block, block)])


def _lifted(scaled: Floats) -> Singles:
    block = np.multiply(scaled, LIFT, out=np.empty(scaled.shape, np.float32), casting="same_kind")
    block *= block >= _DROPPED
    return block
