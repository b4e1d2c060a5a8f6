"""A policy from scores or chances for the actions on offer, or one that takes them all alike."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from estimators.arrays import Array, Floats, Ints, encode
from estimators.data import checks
from estimators.data.actions import Actions
from estimators.data.choosing import Greedy, Rule
from estimators.data.lists import Lists, find, read_lists
from estimators.data.log import Log
from estimators.data.offers import Offer, lined_up, read_action_lists
from estimators.data.placing import choosing_from, drawing_from
from estimators.data.policy import Policy
from estimators.data.sparse import OnLists
from estimators.errors import DataError, missing
from estimators.fields import CANDIDATES

# With so many actions that were logged just once, there are others that never were (Good, 1953).
_TELLING_SINGLES = 5
# Where so many of the numbers from 0 or 1 up were logged, the rest are actions too.
_NEARLY_ALL = 0.8
_MOST_ACTIONS = 20_000_000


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
        if self.listed is not None and self.log.offer is not None:
            cells = _in_proportion(field, offer, cells, self.log)
        return replace(drawing_from(self.log, self.name, offer, cells), labels=labels)

    def _every_action(self) -> tuple[Ints, list[str]]:
        actions, matrix = self._actions, self.log.pscore_dist
        width = self.width or (None if matrix is None else matrix.shape[1])
        if actions.listed and actions.labels is not None:
            return np.arange(len(actions.labels)), []
        if width is not None:
            return np.arange(width), []
        if self.log.groups is not None and self.log.groups.complete:
            return self.log.groups.actions, []
        if (
            isinstance(logger := self.log.logger, OnLists)
            and logger.action_labels is actions.labels
        ):
            return encode(logger.lists.values).labels, []
        assert actions.codes is not None
        logged = encode(actions.codes)
        if np.count_nonzero(np.bincount(logged.codes) == 1) >= _TELLING_SINGLES:
            raise missing(
                f"{self.name}.actions",
                "is required: many actions were logged only once, so others surely never were. Give"
                f" their number or their list, or each row's {CANDIDATES}",
            )
        every, low, high = logged.labels, int(logged.labels[0]), int(logged.labels[-1])
        if low in (0, 1) and len(every) >= _NEARLY_ALL * (high + 1 - low):
            every = np.arange(low, high + 1)
        note = f"Uniform is over {len(every):,} actions, to go by those that the log holds."
        return every, [f"{note} If there are others, give their number or their list as actions."]

    def _offered(self) -> tuple[Offer, Array | None]:
        if self.listed is None:
            assert self.log.offer is not None
            return self.log.offer, None
        if self.log.offer is not None:
            problem = f"cannot be given together with {CANDIDATES}: keep one"
            raise DataError(f"{self.name}.actions", problem)
        lists, labels = self._own_actions()
        return self._shared(lists), labels

    def _own_actions(self) -> tuple[Lists, Array | None]:
        field, listed = f"{self.name}.actions", self.listed
        if isinstance(listed, int | np.integer):
            if not 1 <= listed <= _MOST_ACTIONS:
                raise DataError(field, f"must lie between 1 and {_MOST_ACTIONS:,}")
            self._actions.check_width(int(listed))
            return Lists(np.arange(listed), np.array([listed])), None
        lists, actions = read_action_lists(field, listed, self._actions)
        if len(lists) > 1:
            raise DataError(field, f"is one list. Give a list for each row as {CANDIDATES}")
        return lists, actions.labels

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
        if log.offer is not None and self.listed is not None:
            return self._picked(field, values, which, log.offer)
        offer, labels = self._offered()
        if len(values) == 1 < len(offer.lists) and by_action and self._by_id(field, values, offer):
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

    def _by_id(self, field: str, values: Lists, offer: Offer) -> bool:
        """Whether one list for all rows is indexed by the action, and not by its place on offer."""
        ids, actions, width = offer.lists.values, self._actions, values.width
        follows = offer.lists.even and offer.lists.width == width
        indexes = (actions.listed or actions.labels is None) and 0 <= ids.min() <= ids.max() < width
        if follows and indexes and (ids.reshape(-1, width) != np.arange(width)).any():
            raise DataError(
                field,
                f"is one list, which may follow each row's {CANDIDATES} or be indexed by the"
                " action. For the first, give a list for each row; for the second, give actions",
            )
        if follows:
            return False
        actions.check_width(width)
        if not indexes:
            raise DataError(field, f"is one list, but lacks some of the {CANDIDATES}")
        return True

    def _picked(
        self, field: str, values: Lists, which: Ints, offer: Offer
    ) -> tuple[Offer, Array | None, Floats]:
        """The candidates' values, of those that have a column for each of the rule's `actions`."""
        own, labels = self._own_actions()
        if not values.even or values.width != own.width:
            raise DataError(field, f"must have a value for each of the {own.width:,} actions")
        if len(values) > 1:
            offer = Offer(offer.lists[offer.which], np.arange(len(which)), offer.place)
        ids, order = offer.lists.values, np.argsort(own.values)
        if (found := find(own.values[order], ids)).min() < 0:
            problem = (
                f"lacks {self._actions.name(int(ids[found.argmin()]))}, one of the {CANDIDATES}"
            )
            raise DataError(f"{self.name}.actions", problem)
        starts = np.repeat(values.starts[which], offer.lists.lengths) if len(values) > 1 else 0
        return offer, labels, values.values[starts + order[found]]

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
        return replace(choosing_from(self.log, self.name, offer, scores, rule), labels=labels)


def summing_to_one(field: str, chances: Lists) -> Floats:
    """Chances that were rounded are scaled to sum to 1 again, as a matrix's are."""
    totals = np.add.reduceat(chances.values, chances.starts, dtype=np.float64)
    hint = "is the sum of the chances, but it must be 1: give the probability of every action"
    checks.refuse(field, totals, np.abs(totals - 1) > checks.rounded_sum(chances.lengths), hint)
    return np.asarray(chances.values / np.repeat(totals, chances.lengths))


def _in_proportion(field: str, offer: Offer, chances: Floats, log: Log) -> Floats:
    """The chances of the candidates alone, scaled to sum to 1."""
    assert log.given is not None
    totals = np.add.reduceat(chances, offer.lists.starts)
    if (none := totals[offer.which] == 0).any():
        row = int(log.given.origin[none].min())
        raise DataError(field, f"gives no chance to any of the {CANDIDATES}", row)
    return np.asarray(chances / np.repeat(np.where(totals, totals, 1), offer.lists.lengths))


def _counterparts(many: Ints, few: Ints, count: int) -> Ints:
    """For each of `count` lists, the one of a coarser set that its rows have."""
    table = np.zeros(count, np.int64)
    table[many] = few
    return table
