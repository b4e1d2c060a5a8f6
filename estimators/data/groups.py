"""Which actions are alike: a category, a brand, a cluster of embeddings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Ints, encode
from estimators.data import checks
from estimators.data.actions import Actions
from estimators.data.lists import find, read_lists
from estimators.data.offers import Offer
from estimators.errors import DataError, missing
from estimators.fields import CANDIDATES, GROUPS


@dataclass(frozen=True, eq=False)
class Groups:
    """`actions` rise, and `group` numbers each one's. They are `complete` if they are all that
    there are, and not just those that the log names.
    """

    actions: Ints
    group: Ints
    complete: bool = False

    def of(self, actions: Ints) -> Ints:
        """−1 for an action of no known group."""
        return np.append(self.group, -1)[find(self.actions, actions)]


def read_groups(given: Any, actions: Actions, offer: Offer | None, width: int | None) -> Groups:
    """From a group for each action, for each row's logged action, or for each candidate. `width`
    is the number of actions, if a matrix shows it.
    """
    if actions.codes is None:
        raise missing("action", f"is required with {GROUPS}")
    lists = read_lists(GROUPS, given, lambda cells: encode(checks.labels(GROUPS, cells)).codes)
    groups, logged = lists.values, actions.codes
    if len(lists) > 1 and lists.width > 1:
        if offer is None or not np.array_equal(lists.lengths, offer.lists.lengths):
            raise DataError(GROUPS, f"has a list in each row, so it must follow {CANDIDATES}")
        return _consistent(offer.lists.values, groups, actions)
    width = len(actions.labels) if actions.listed and actions.labels is not None else width
    if len(groups) == len(logged) != width:
        return _consistent(logged, groups, actions)
    if actions.labels is not None and not actions.listed:
        raise missing("action_labels", f"is required to give {GROUPS} an order")
    if width not in (None, len(groups)) or not 0 <= logged.min() <= logged.max() < len(groups):
        raise DataError(
            GROUPS,
            f"has {len(groups)} values, but needs one for each action from 0 to"
            f" {(width or int(logged.max()) + 1) - 1}, or one for each row",
        )
    return Groups(np.arange(len(groups)), groups, complete=True)


def _consistent(members: Ints, groups: Ints, actions: Actions) -> Groups:
    known = encode(members)
    table = np.empty(len(known.labels), np.int64)
    table[known.codes] = groups
    if (unlike := table[known.codes] != groups).any():
        name = actions.name(int(members[unlike.argmax()]))
        problem = f"puts action {name} in two groups. For groups that vary, send their chances"
        raise DataError(GROUPS, f"{problem} as marginal_pscore")
    return Groups(known.labels, table)
