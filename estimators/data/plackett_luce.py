"""The chance that an item stands in a slot of a Plackett–Luce ranking, with no sampling.

Give item i a clock that rings after an exponential time of rate w_i = exp(logit_i). The order in
which the clocks ring is such a ranking (Yellott, 1977). So, counting slots from 0,

    P(i in slot t) = ∫ w_i exp(−w_i x) P(just t of the others have rung by x) dx.

The count is Poisson-binomial, and takes one pass over the items. Over log x the integrand is smooth
and dies off at both ends, so the trapezoid rule converges geometrically (Trefethen and Weideman,
2014). Sampled marginals would put noise, and zeros, into the denominator of a weight.
"""

from typing import NamedTuple

import numpy as np

from estimators.arrays import Array, Floats, Ints


class _Grid(NamedTuple):
    """`step` is in log x. The grid starts where `first` clocks are expected to have rung, and ends
    when the lightest set that can be left has had `last` mean waits. A wider `gap` between two
    logits changes nothing at this precision.
    """

    step: float
    first: float
    last: float
    gap: float
    dtype: type


_EXACT = _Grid(0.22, 1e-6, 36, 40, np.float64)
_QUICK = _Grid(0.5, 0.05, 12, 16, np.float32)
# Slots times nodes times rows, such that the counts stay in the cache.
_CELLS = 5 << 15
# Time and memory grow as the square of the slots.
MOST_SLOTS = 30


def slot_marginals(logits: Floats, shown: Ints, exact: bool) -> Floats:
    """For each row, the chance that item `shown[t]` stands in slot t."""
    grid, n_slots = _EXACT if exact else _QUICK, shown.shape[1]
    logits = _narrowed(logits - logits.max(axis=1, keepdims=True), grid.gap)
    weights = np.exp(logits)
    total = np.einsum("ij->i", weights)
    chances = np.empty(shown.shape)
    chances[:, 0] = np.take_along_axis(weights, shown[:, :1], axis=1)[:, 0] / total
    if n_slots == 1:
        return chances
    # Of the items that may still wait when the last slot is drawn, the least total weight.
    waiting = np.sort(logits, axis=1)[:, : logits.shape[1] - n_slots + 1]
    least = waiting[:, -1] + np.log(np.einsum("ij->i", np.exp(waiting - waiting[:, -1:])))
    start, stop = np.log(grid.first / total), np.log(grid.last + 2 * n_slots) - least
    step = grid.step * min(1, (5 / n_slots) ** 0.5)  # A later slot's time is known more sharply.
    n_nodes = np.ceil((stop - start) / step).astype(np.int64) + 1
    arranged = _shown_last(logits, shown) + start
    order = np.argsort(-n_nodes, kind="stable")
    while len(order):
        most = int(n_nodes[order[0]])
        rows, order = np.split(order, [max(_CELLS // (n_slots * most), 1)])
        rates = arranged.take(rows, axis=1).astype(grid.dtype)
        chances[rows, 1:] = _integrals(rates, n_slots, step, most).T
    return chances


def _narrowed(logits: Floats, gap: float) -> Floats:
    """With no wider gap between neighbours, so that a low temperature needs no more nodes."""
    wide = np.flatnonzero(logits.min(axis=1) < -gap)
    if len(wide):
        part, gap = logits[wide], gap + np.log(logits.shape[1])
        order = np.argsort(-part, axis=1)
        gaps = np.diff(np.take_along_axis(part, order, axis=1), axis=1, prepend=0)
        np.put_along_axis(part, order, np.maximum(gaps, -gap).cumsum(axis=1), axis=1)
        logits[wide] = part
    return logits


def _shown_last(logits: Floats, shown: Ints) -> Floats:
    """(items, rows): those that were not shown, and then the shown ones in their order."""
    hidden = np.ones(logits.shape, bool)
    np.put_along_axis(hidden, shown, False, axis=1)
    others = logits[hidden].reshape(len(logits), -1)
    return np.vstack([others.T, np.take_along_axis(logits, shown, axis=1).T])


def _integrals(log_rates: Array, n_slots: int, step: float, n_nodes: int) -> Floats:
    """For the slots from 1 on. `log_rates` are log(w x) at the first node."""
    nodes = (step * np.arange(n_nodes, dtype=log_rates.dtype))[:, None]
    shape, dtype = (n_slots, n_nodes, log_rates.shape[1]), log_rates.dtype
    counts, spare = np.zeros(shape, dtype), np.empty(shape, dtype)
    counts[0] = 1

    def waits(item: Array) -> Array:
        """w x. Past the upper bound a clock has rung, and denormal numbers would be slow."""
        return np.exp(np.clip(item + nodes, -60, 4))  # type: ignore[no-any-return]

    def add(counts: Array, silent: Array) -> None:
        rung = np.multiply(counts[:-1], 1 - silent, out=spare[: len(counts) - 1])
        counts *= silent
        counts[1:] += rung

    for seen, item in enumerate(log_rates[:-n_slots]):
        add(counts[: seen + 2], np.exp(-waits(item)))
    own = waits(log_rates[-n_slots:, None])
    silent = np.exp(-own)
    # Each slot's count leaves out its own item: it joins those above it with those below.
    below = [np.ones((1, *shape[1:]), dtype)]
    for slot in range(n_slots - 1, 1, -1):
        below.append(np.concatenate([below[-1], np.zeros_like(counts[:1])])[:slot])
        add(below[-1], silent[slot])
    sums = np.empty((n_slots - 1, shape[2]))
    for slot in range(1, n_slots):
        add(counts, silent[slot - 1])
        later = below.pop()
        density = np.einsum("knr,knr->nr", counts[slot::-1][: len(later)], later)
        density *= own[slot] * silent[slot]
        # Before the first node the integrand grows as x^(t + 1): a geometric series.
        sums[slot - 1] = density.sum(axis=0) + density[0] / np.expm1(step * (slot + 1))
    return step * sums
