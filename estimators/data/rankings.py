"""Policies that fill a list slot by slot, each from the items that are not yet placed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from estimators.arrays import Bools, Floats, Ints, safe_log
from estimators.caching import cached
from estimators.data.choosing import Rule, Softmax
from estimators.data.episodes import Episodes
from estimators.data.lists import Lists
from estimators.data.log import Log
from estimators.data.offers import Offer
from estimators.data.plackett_luce import MOST_SLOTS
from estimators.data.policy import Listed, Policy
from estimators.data.sparse import OnLists
from estimators.runner import RUN_CELLS, map_chunks

# With more scores than this, sampling error dwarfs that of marginals good to four digits.
_EXACT_CELLS = 400_000
# Scores that a ranking may read, where one long list of them serves many episodes.
MOST_CELLS = 2_000_000_000
# So many lists show whether a policy heeds the slots above.
_SAMPLE = 2000


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranked(OnLists):
    """All rows of an episode have one list, in which the logged items stand at `place`. The
    `scores` are laid out as the lists are; with none, every order is as likely.
    """

    place: Ints
    rule: Rule
    scores: Floats | None
    by_step: ClassVar[tuple[str, ...]] = (*OnLists.by_step, "place")
    by_cell: ClassVar[str] = "scores"

    @classmethod
    def of(cls, log: Log, offer: Offer, rule: Rule, scores: Floats | None) -> Self:
        which, lists, place = offer.which, offer.lists, offer.place
        made = cls(
            log, which, lists=lists, chance=np.empty(0), place=place, rule=rule, scores=scores
        )
        if scores is None:
            return replace(made, chance=1 / (lists.lengths[which] - log.episodes.step))
        return replace(made, chance=made._by_list(rule.in_turn))

    def _by_list(self, work: Callable[[Floats, Ints], Floats]) -> Floats:
        """One value a row, from `work` on the scores and the shown places of whole episodes."""
        episodes, out = self.log.episodes, np.empty(len(self.column))
        which = self.column[episodes.starts]

        def fill(run: Ints) -> None:
            rows = episodes.starts[run, None] + np.arange(episodes.lengths[run[0]])
            out[rows] = work(self.lists.block(which[run], self.scores), self.place[rows])

        # Marginals take a pass for each item, which is only quick over many lists at once.
        cells = min(max(RUN_CELLS, 1000 * self.width), 32 * RUN_CELLS)
        map_chunks(fill, self.lists.runs(which, cells, by=episodes.lengths))
        return out

    @property
    def slot_source(self) -> Policy | None:
        return self if self.scores is None or self.log.episodes.horizon <= MOST_SLOTS else None

    @property
    def cells(self) -> int:
        """How many scores its episodes have in all."""
        which = self.column[self.log.episodes.starts]
        return 0 if self.scores is None else int(self.lists.lengths[which].sum())

    @cached
    def slot_prob(self) -> Floats:
        if self.scores is None:
            return 1 / self.lists.lengths[self.column]
        exact = self.cells <= _EXACT_CELLS
        return self._by_list(lambda scores, shown: self.rule.by_slot(scores, shown, exact))

    def moved(self, log: Log, episodes: Ints, rows: Ints | None = None) -> Self:
        rows = self.log.episodes.rows_of(episodes) if rows is None else rows
        made = super().moved(log, episodes, rows)
        if "slot_prob" in vars(self):  # Too dear to work out again for each segment.
            vars(made)["slot_prob"] = self.slot_prob[rows]
        return made

    def _chances(self, rows: Ints) -> Floats:
        which, step = self.column[rows], self.log.episodes.step[rows]
        scores = self.lists.block(which, self.scores).astype(np.float64)
        scores *= self.scores is not None
        for back in range(1, int(step.max()) + 1):
            below = np.flatnonzero(step >= back)
            scores[below, self.place[rows[below] - back]] = -np.inf
        return self.rule.chances(scores)

    def _mass(self, rows: Ints, marked: Bools) -> Floats:
        if self.scores is not None:
            return super()._mass(rows, marked)
        counts = np.add.reduceat(marked, self.lists.starts, dtype=np.int64)
        return np.asarray(counts[self.column[rows]] * self.chance[rows])


def first_repeat(episodes: Episodes, action: Ints) -> int | None:
    """The first row whose action its episode has taken before."""
    lists = Lists(action, episodes.lengths)
    if (episode := lists.first_repeat()) is None:
        return None
    own = lists.block(np.array([episode]))[0]
    firsts = np.unique(own, return_index=True)[1]
    return int(episodes.starts[episode] + np.setdiff1d(np.arange(len(own)), firsts)[0])


def as_plackett_luce(policy: Listed) -> Policy | None:
    """Of a policy that leaves out what was placed, if its first slot's chances give the rest."""
    log = policy.log
    row, action, chance = policy.choices(log.episodes.starts)
    lists, which = Lists(action, np.bincount(row)), log.episodes.index
    place = lists.place(which, policy.action)
    if place.min() < 0 or first_repeat(log.episodes, policy.action) is not None:
        return None
    ranked = Ranked.of(log, Offer(lists, which, place), Softmax(1), safe_log(chance))
    return ranked.slot_source if np.allclose(ranked.prob, policy.prob, 0.01, 0.001) else None


def leaves_out_placed(policy: Listed) -> bool:
    """Whether the second slot may hold what the first might have, but never what it did."""
    episodes = policy.log.episodes
    size = max(min(_SAMPLE, 32 * RUN_CELLS // policy.width), 1)
    tops = episodes.starts[episodes.lengths > 1][:size]
    first, second = policy.choices(tops), policy.choices(tops + 1)
    if (second.action == policy.action[tops][second.row]).any():
        return False
    ids = np.unique(np.append(first.action, second.action))
    above, below = (x.row * len(ids) + ids.searchsorted(x.action) for x in (first, second))
    return bool(np.isin(below, above).any())
