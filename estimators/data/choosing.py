"""From scores to chances: in one draw, and in a ranking, where no item is drawn twice.

Scores have a row for each draw and a column for each item. In a ranking, `shown` has the columns
of the items that were placed, slot by slot.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Array, Floats, Ints
from estimators.data.plackett_luce import slot_marginals


class Rule(ABC):
    @abstractmethod
    def chances(self, scores: Floats) -> Floats:
        """Of every item. One that scores −∞ is not on offer."""

    @abstractmethod
    def in_turn(self, scores: Floats, shown: Ints) -> Floats:
        """The chance of each shown item, given those above it."""

    @abstractmethod
    def by_slot(self, scores: Floats, shown: Ints, exact: bool) -> Floats:
        """The chance of each shown item in its slot, whatever is above it. Unless it must be
        `exact`, four digits will do.
        """


@dataclass(frozen=True)
class Softmax(Rule):
    """In a ranking, the model of Plackett (1975) and Luce (1959)."""

    temperature: float

    def _logits(self, scores: Floats) -> Floats:
        logits = np.subtract(scores, scores.max(axis=1, keepdims=True), dtype=np.float64)
        logits /= self.temperature
        return np.asarray(logits)

    def chances(self, scores: Floats) -> Floats:
        weights = np.exp(self._logits(scores))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def in_turn(self, scores: Floats, shown: Ints) -> Floats:
        # Each denominator is summed from below: taking placed items off a total would lose digits.
        logits = self._logits(scores)
        own = np.take_along_axis(logits, shown, axis=1)
        np.put_along_axis(logits, shown, -np.inf, axis=1)
        peak = np.maximum(logits.max(axis=1), -1e300)
        total = np.einsum("ij->i", np.exp(logits - peak[:, None]))
        chances = np.empty(own.shape)
        for slot in reversed(range(shown.shape[1])):
            higher = np.maximum(peak, own[:, slot])
            weight = np.exp(own[:, slot] - higher)
            total, peak = total * np.exp(peak - higher) + weight, higher
            chances[:, slot] = weight / total
        return chances

    def by_slot(self, scores: Floats, shown: Ints, exact: bool) -> Floats:
        return slot_marginals(self._logits(scores), shown, exact)


@dataclass(frozen=True)
class Greedy(Rule):
    """With chance `epsilon` any item, and else one of the `top_k`. Ties share their places."""

    epsilon: float = 0.0
    top_k: int = 1

    def chances(self, scores: Floats) -> Floats:
        k, offered = min(self.top_k, scores.shape[1]), scores > -np.inf
        last = np.partition(scores, -k, axis=1)[:, -k, None]
        above, level = scores > last, (scores == last) & offered
        better, tied, left = (x.sum(axis=1, keepdims=True) for x in (above, level, offered))
        sure = self._chance(0, 1, left)
        return np.asarray(
            np.select(
                [above, level, offered],
                [sure, self._chance(better, np.maximum(tied, 1), left), self.epsilon / left],
            )
        )

    def _chance(self, better: Array | int, tied: Array | int, left: Array | int) -> Floats:
        """Of an item, if `better` of the `left` beat it, and `tied` score the same, itself too."""
        k = np.minimum(self.top_k, left)
        share = np.clip(k - better, 0, tied) / (k * tied)
        return np.asarray((1 - self.epsilon) * share + self.epsilon / left)

    def in_turn(self, scores: Floats, shown: Ints) -> Floats:
        own, better, tied = _standing(scores, shown)
        for slot in range(shown.shape[1] - 1):
            better[:, slot + 1 :] -= own[:, slot, None] > own[:, slot + 1 :]
            tied[:, slot + 1 :] -= own[:, slot, None] == own[:, slot + 1 :]
        return self._chance(better, tied, scores.shape[1] - np.arange(shown.shape[1]))

    def by_slot(self, scores: Floats, shown: Ints, exact: bool) -> Floats:
        _, better, tied = _standing(scores, shown)
        width, n_slots = scores.shape[1], shown.shape[1]
        kinds, kind = np.unique(better * (width + 1) + tied, return_inverse=True)
        better, tied = np.divmod(kinds, width + 1)
        return self._arrivals(better, tied, width, n_slots)[kind, np.arange(n_slots)]

    def _arrivals(self, better: Ints, tied: Ints, width: int, n_slots: int) -> Floats:
        """An item's fate depends only on how many better items, and how many of its equals, have
        been placed. So that pair is a Markov chain, which runs until the item itself is drawn.
        """
        arrivals = np.zeros((len(better), n_slots))
        most = min(int(tied.max()), n_slots)
        waiting = np.zeros((n_slots + 1, most + 1, len(better)))
        waiting[0, 0] = 1
        for slot in range(n_slots):
            before, waiting, left = waiting, np.zeros_like(waiting), width - slot
            k, gone = min(self.top_k, left), np.arange(slot + 1)[:, None]
            for equals_gone in range(min(most, slot + 1)):
                ahead, level = np.maximum(better - gone, 0), np.maximum(tied - equals_gone, 1)
                own, mass = self._chance(ahead, level, left), before[: slot + 1, equals_gone]
                first = (1 - self.epsilon) * np.minimum(ahead, k) / k + self.epsilon * ahead / left
                arrivals[:, slot] += (mass * own).sum(axis=0)
                waiting[1 : slot + 2, equals_gone] += mass * first
                waiting[: slot + 1, equals_gone + 1] += mass * own * (level - 1)
                waiting[: slot + 1, equals_gone] += mass * np.maximum(1 - first - own * level, 0)
        return arrivals


def _standing(scores: Floats, shown: Ints) -> tuple[Floats, Ints, Ints]:
    """Each shown item's score, how many items beat it, and how many equal it."""
    own, by_item = np.take_along_axis(scores, shown, axis=1), np.ascontiguousarray(scores.T)
    better, tied = np.empty((2, *own.shape), np.int64)
    for slot, column in enumerate(np.ascontiguousarray(own.T)):
        better[:, slot] = (by_item > column).sum(axis=0, dtype=np.int32)
        tied[:, slot] = (by_item == column).sum(axis=0, dtype=np.int32)
    return own, better, tied
