"""A policy from scores or chances for the actions on offer, or one that takes them all alike."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from estimators.arrays import Array, Floats, Ints, encode
from estimators.data import checks
from estimators.data.actions import Actions
from estimators.data.choosing import Greedy, Rule
from estimators.data.lists import Lists, read_lists
from estimators.data.log import Log
from estimators.data.offers import Offer, lined_up, read_action_lists
from estimators.data.policy import Policy
from estimators.data.rankings import MOST_CELLS, Ranked, first_repeat
from estimators.data.sparse import Tabled
from estimators.errors import DataError, missing
from estimators.fields import CANDIDATES

# Were actions drawn afresh at each step, so many repeats would be expected. None is then no chance.
_TELLING_REPEATS = 10
# With so many actions that were logged just once, there are others that never were (Good, 1953).
_TELLING_SINGLES = 5
_MOST_ACTIONS = 20_000_000
_RANKING = (
    "Each episode was read as a ranking, in which a slot chooses among the items not yet placed. If"
    " an action may be taken twice, set ranking to false."
)


@dataclass(frozen=True)
class Chooser:
    """Reads the parts of the field `name`. `listed` are its own `actions`, if it names any, and
    `width` is that of any matrix which the actions index.
    """

    log: Log
    name: str
    listed: Any = None
    width: int | None = None

    @property
    def _actions(self) -> Actions:
        assert self.log.given is not None
        return self.log.given.actions

    def uniform(self) -> Policy:
        if self.listed is not None or self.log.offer is not None:
            return self._choose(*self._offered(), None, Greedy())
        every, notes = self._every_action()
        offer = self._shared(Lists(every, np.array([len(every)])))
        policy = self._choose(offer, None, None, Greedy())
        return replace(policy, notes=(*notes, *policy.notes))

    def scored(self, values: Any, rule: Rule) -> Policy:
        field = f"{self.name}.scores"
        scores = read_lists(field, values, lambda cells: checks.numbers(field, cells))
        return self._choose(*self._laid_out(field, scores), rule)

    def weighted(self, values: Any) -> Policy:
        field = f"{self.name}.probabilities"
        chances = read_lists(field, values, lambda cells: checks.probabilities(field, cells))
        chances = chances.holding(summing_to_one(field, chances))
        offer, labels, cells = self._laid_out(field, chances, by_action=False)
        return tabled(self.log, offer, cells, labels)

    def _every_action(self) -> tuple[Ints, list[str]]:
        actions, logger = self._actions, self.log.pscore_dist
        width = self.width or (None if logger is None else logger.shape[1])
        if actions.listed and actions.labels is not None:
            return np.arange(len(actions.labels)), []
        if width is not None:
            return np.arange(width), []
        if self.log.groups is not None and self.log.groups.complete:
            return self.log.groups.actions, []
        assert actions.codes is not None
        logged = encode(actions.codes)
        if np.count_nonzero(np.bincount(logged.codes) == 1) >= _TELLING_SINGLES:
            raise missing(
                f"{self.name}.actions",
                "is required: many actions were logged only once, so others surely never were. Give"
                f" their number or their list, or each row's {CANDIDATES}",
            )
        note = (
            f"Uniform is over the {len(logged.labels):,} actions that the log holds. If there are"
        )
        return logged.labels, [f"{note} more, give their number or their list as actions."]

    def _offered(self) -> tuple[Offer, Array | None]:
        if self.listed is None:
            assert self.log.offer is not None
            return self.log.offer, None
        field, listed = f"{self.name}.actions", self.listed
        if self.log.offer is not None:
            raise DataError(field, f"cannot be given together with {CANDIDATES}: keep one")
        if isinstance(listed, int | np.integer):
            if not 1 <= listed <= _MOST_ACTIONS:
                raise DataError(field, f"must lie between 1 and {_MOST_ACTIONS:,}")
            self._actions.check_width(int(listed))
            return self._shared(Lists(np.arange(listed), np.array([listed]))), None
        lists, actions = read_action_lists(field, listed, self._actions)
        if len(lists) > 1:
            raise DataError(field, f"is one list. Give a list for each row as {CANDIDATES}")
        return self._shared(lists), actions.labels

    def _shared(self, lists: Lists) -> Offer:
        which = np.zeros(self.log.episodes.n_steps, np.int64)
        return Offer(lists, which, lists.place(which, self.log.need("action", self.name)))

    def _laid_out(
        self, field: str, values: Lists, by_action: bool = True
    ) -> tuple[Offer, Array | None, Floats]:
        """The actions that the values are of, any new names for them, and the values in step."""
        log, given = self.log, self.log.given
        assert given is not None
        which = lined_up(field, len(values), given, log.episodes)
        if len(values) == 1 < given.n_rows == values.width and self._is_per_row(values.width):
            raise DataError(field, "has one number a row, but needs one for each action in each")
        if log.offer is None and self.listed is None:
            return self._by_column(field, values, which), None, values.values
        offer, labels = self._offered()
        if len(values) == 1 < len(offer.lists) and by_action:
            self._actions.check_width(values.width)
            if not 0 <= offer.lists.values.min() <= offer.lists.values.max() < values.width:
                raise DataError(field, f"is one list, but lacks some of the {CANDIDATES}")
            return offer, labels, values.values[offer.lists.values]
        sizes, offered = values.lengths[which], offer.lists.lengths[offer.which]
        if (sizes != offered).any():
            row = int((sizes != offered).argmax())
            problem = f"has {sizes[row]} values, but there are {offered[row]} actions on offer"
            raise DataError(field, problem, int(which[row]) if len(values) > 1 else None)
        if len(values) < len(offer.lists):
            values = values[_counterparts(offer.which, which, len(offer.lists))]
        elif len(values) > len(offer.lists):
            lists = offer.lists[_counterparts(which, offer.which, len(values))]
            offer = Offer(lists, which, offer.place)
        if not np.array_equal(values.lengths, offer.lists.lengths):  # In rows that are left out.
            values, lists = values[offer.which], offer.lists[offer.which]
            offer = Offer(lists, np.arange(len(which)), offer.place)
        return offer, labels, values.values

    def _is_per_row(self, size: int) -> bool:
        assert self._actions.codes is not None
        return self.listed is None and int(self._actions.codes.max()) + 1 < size / 2

    def _by_column(self, field: str, values: Lists, which: Ints) -> Offer:
        """Column j is action j. The lists are only as many as there are rows of values."""
        if not values.even:
            raise missing(CANDIDATES, f"is required where the rows of {field} differ in length")
        self._actions.check_width(values.width)
        if self.width not in (None, values.width):
            problem = f"has {values.width} columns, but the value predictions have {self.width}"
            raise DataError(field, problem)
        columns = np.arange(values.width, dtype=np.min_scalar_type(-values.width))
        lists = values.holding(np.tile(columns, len(values)))
        return Offer(lists, which, self.log.need("action", self.name))

    def _choose(
        self, offer: Offer, labels: Array | None, scores: Floats | None, rule: Rule
    ) -> Policy:
        log = self.log
        may_rank = log.ranking is not False and log.episodes.horizon > 1
        if not may_rank or (not log.ranking and self._repeats()):
            return tabled(log, offer, _chances(offer.lists, scores, rule), labels)
        steady = _one_list_an_episode(log, offer, scores)
        if not (log.ranking or self._seems_ranked(offer, scores, steady is not None)):
            return tabled(log, offer, _chances(offer.lists, scores, rule), labels)
        if offer.place.min() < 0:
            row = int(offer.place.argmin())
            problem = (
                f"lacks {self._actions.name(log.need('action', self.name)[row])}, which was shown"
            )
            raise DataError(f"{self.name}.actions", problem)
        policy: Policy
        if steady is None:
            offer, scores = _without_placed(log, offer, scores)
            policy = tabled(log, offer, _chances(offer.lists, scores, rule), labels)
        else:
            if scores is not None and log.episodes.n * offer.lists.width > MOST_CELLS:
                problem = (
                    f"would rank {offer.lists.width:,} items for each of {log.episodes.n:,} lists"
                )
                raise DataError(self.name, f"{problem}: give {CANDIDATES}", kind="too_large")
            policy = replace(Ranked.of(log, steady, rule, scores), labels=labels)
        return replace(policy, slates=True, notes=() if log.ranking else (_RANKING,))

    def _repeats(self) -> bool:
        return first_repeat(self.log.episodes, self.log.need("action", self.name)) is not None

    def _seems_ranked(self, offer: Offer, scores: Floats | None, steady: bool) -> bool:
        """Of episodes that repeat no action, where the request does not say."""
        log, widths = self.log, offer.lists.lengths[offer.which]
        if log.marginal_pscore is not None:
            return True
        last = widths - log.episodes.step == 1
        if steady and log.pscore is not None and (log.pscore[last] < 0.99).any():
            return False  # In a ranking, the one item that is left is certain.
        telling = float((log.episodes.step / widths).sum()) > _TELLING_REPEATS
        if steady:
            return telling or scores is not None or len(offer.lists) > 1
        if telling and np.isinf(_without_placed(log, offer, scores)[1]).any():
            raise missing(
                "ranking",
                "must be given, as no episode repeats an action, yet the scores or the candidates"
                " change within episodes. Set it to true if an item cannot be placed twice, and to"
                " false if it can",
            )
        return False


def tabled(log: Log, offer: Offer, chances: Floats, labels: Array | None = None) -> Tabled:
    own = chances[offer.lists.starts[offer.which] + offer.place] * (offer.place >= 0)
    return Tabled(log, offer.which, lists=offer.lists, chance=own, chances=chances, labels=labels)


def summing_to_one(field: str, chances: Lists) -> Floats:
    """Chances that were rounded are scaled to sum to 1 again, as a matrix's are."""
    totals = np.add.reduceat(chances.values, chances.starts, dtype=np.float64)
    hint = "is the sum of the chances, but it must be 1: give the probability of every action"
    checks.refuse(field, totals, np.abs(totals - 1) > checks.rounded_sum(chances.lengths), hint)
    return np.asarray(chances.values / np.repeat(totals, chances.lengths))


def _chances(lists: Lists, scores: Floats | None, rule: Rule) -> Floats:
    if scores is None:
        return np.repeat(1 / lists.lengths, lists.lengths)
    return lists.holding(scores).mapped(rule.chances)


def _counterparts(many: Ints, few: Ints, count: int) -> Ints:
    """For each of `count` lists, the one of a coarser set that its rows have."""
    table = np.zeros(count, np.int64)
    table[many] = few
    return table


def _one_list_an_episode(log: Log, offer: Offer, scores: Floats | None) -> Offer | None:
    """The offer with each episode's first list in all its rows, if that changes nothing."""
    episodes, lists = log.episodes, offer.lists
    first = np.repeat(offer.which[episodes.starts], episodes.lengths)
    later = np.flatnonzero(first != offer.which)
    own, top = offer.which[later], first[later]
    if (lists.lengths[own] != lists.lengths[top]).any():
        return None

    def alike(run: Ints) -> Array:
        pairs = ((lists.block(own[run], x), lists.block(top[run], x)) for x in layers)
        return np.array(all(np.array_equal(a, b) for a, b in pairs))

    layers = [lists.values] if scores is None else [scores, lists.values]
    return replace(offer, which=first) if lists.each(own, alike, bool).all() else None


def _without_placed(log: Log, offer: Offer, scores: Floats | None) -> tuple[Offer, Floats]:
    """A list for each row, in which the items of the slots above score −∞."""
    lists, step, every = offer.lists[offer.which], log.episodes.step, np.arange(len(offer.which))
    cells = (
        np.zeros(len(lists.values)) if scores is None else scores[offer.lists.cells(offer.which)]
    )
    for back in range(1, log.episodes.horizon):
        rows = np.flatnonzero(step >= back)
        place = lists.place(rows, log.need("action", "a ranking")[rows - back])
        cells[(lists.starts[rows] + place)[place >= 0]] = -np.inf
    return Offer(lists, every, offer.place), cells
