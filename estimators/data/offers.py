"""The actions on offer at each row, and how lists that a caller gave line up with a log's rows."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from estimators.arrays import Array, Ints
from estimators.data.actions import Actions
from estimators.data.episodes import Episodes
from estimators.data.lists import Lists, read_lists
from estimators.errors import DataError, missing
from estimators.fields import CANDIDATES

if TYPE_CHECKING:
    from estimators.data.validation import Given


@dataclass(frozen=True, eq=False)
class Offer:
    """Row i had the actions of list `which[i]`, and took the one at `place[i]` there."""

    lists: Lists
    which: Ints
    place: Ints

    def take(self, rows: Ints, axis: int = 0) -> "Offer":
        return replace(self, which=self.which[rows], place=self.place[rows])


def lined_up(field: str, count: int, given: "Given", episodes: Episodes) -> Ints:
    """Which of so many lists each of the log's rows has: its own, its episode's, or the one."""
    if count == 1:
        return np.zeros(episodes.n_steps, np.int64)
    if count == given.n_rows:
        return given.origin
    if count != len(given.rows.lengths):
        problem = f"has {count} rows, but there are {len(given.rows.lengths)} episodes in"
        raise DataError(field, f"{problem} {given.n_rows} rows")
    return np.repeat(given.by_episode(field, np.arange(count)), episodes.lengths)


def read_action_lists(field: str, values: Any, actions: Actions) -> tuple[Lists, Actions]:
    """Lists of distinct actions in the log's coding, and that coding with any new names."""
    if actions.codes is None:
        raise missing("action", f"is required with {field}")
    names: list[Array | None] = []

    def coded(cells: Any) -> Ints:
        codes, labels = actions.read_choices(cells, None, field)
        names.append(labels)
        return codes

    lists = read_lists(field, values, coded)
    actions = replace(actions, labels=names[0])
    if (row := lists.first_repeat()) is not None:
        cells = np.sort(lists.block(np.array([row]))[0])
        twice = actions.name(int(cells[1:][cells[1:] == cells[:-1]][0]))
        raise DataError(field, f"lists action {twice} twice", row if len(lists) > 1 else None)
    return lists, actions


def make_offer(lists: Lists, given: "Given", episodes: Episodes, action: Ints) -> Offer:
    which = lined_up(CANDIDATES, len(lists), given, episodes)
    place = lists.place(which, action)
    if place.min() < 0:
        outside = np.flatnonzero(place < 0)
        row = outside[given.origin[outside].argmin()]
        problem = f"{given.actions.name(int(action[row]))} is not among its row's {CANDIDATES}"
        raise DataError("action", problem, int(given.origin[row]))
    return Offer(lists, which, place)
