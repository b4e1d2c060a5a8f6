"""Which column of a dataset seems to be what, by its name and its first rows.

A wrong guess that looks right costs more than none, so where two columns fit alike, neither is
guessed.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from app.analyses.expectations import Draws
from app.data.schemas import Data
from app.data.suspects import names_unit
from app.datasets.aliases import snake_case
from app.datasets.dataset import Dataset
from app.web.cells import cells_of, sample_of, some_rows
from app.web.treatment_chances import treated_label
from estimators import DataError
from estimators.fields import CHOICE, DIST, LOGGERS, MARKERS, TARGET_PSCORE

_ROWS, _COLUMNS, _MOST_STATES, _MOST_FLAGS = 2000, 200, 50, 20

# Words of a column's name. Of several patterns for one field, the first that fits is the surer.
_CHANCE = "p|pi|ps|pr|prob|probs|probability|chance|likelihood|propensity|pscore"
_NEW = "new|target|eval|evaluation|candidate|proposed|challenger|policy|rule|guideline|v[2-9]"
_OLD = "logging|logger|logged|behaviou?r|old|live|current|prod|production|historical"
_REWARD = (
    "rewards?|outcome|payoff|utility",
    "clicks?|clicked|conversions?|converted|purchased?|bought|success|survived|recovered",
    "revenue|profit|score|good|gain|earned|won|sales|y",
)
_ACTION = (
    "actions?|treatment|treated|treat|arm|decision|choice",
    "chosen|shown|given|taken|offer|variant|drug|therapy|item|ad|banner|dose",
)
# Not a status, a stage or a level, which may be how the row ended: a model fitted on that would
# give every policy the log's own value.
_STATE = ("state", "severity|context|situation")
# A new_user or a previous_treatment may hold the actions' values, and is no policy.
_FACT = "is|was|has|user|customer|visitor|patient|member|previous|prev|prior|last|next|first"
_ANSWERS = {"yes", "no", "y", "n", "true", "false", "t", "f"}
_STEP = (
    "step|t|timestep|visit|turn|round|stage|period|week|day|month|time|timestamp|ts|date|datetime"
)
_IDS = {"id", "uuid", "guid", "key", "hash", "code", "name", "no", "nr", "num", "number"}
_SLOT = "position|slot|rank"


class Guesses(BaseModel):
    data: dict[str, Any] = Field(description="Fields of `data`, with the columns that seem to fit.")
    policies: dict[str, dict[str, Any]] = Field(description="What seem to be target policies.")
    stored: dict[str, str] = Field(
        description="The column that each field takes if a request leaves the field out."
    )
    doubts: dict[str, str] = Field(
        description="The columns that look like a `pscore` and may be none, each with the reason."
    )


@dataclass(frozen=True)
class _Column:
    name: str
    cells: list[str]
    numbers: list[float]

    def says(self, words: str) -> bool:
        return bool(re.search(f"(^|_)({words})(_|$)", snake_case(self.name).replace("v_", "v")))

    def spells(self, pattern: str) -> bool:
        return bool(re.fullmatch(pattern, snake_case(self.name)))

    @property
    def is_unit(self) -> bool:
        """A user_id names a unit. A user_age or a user_feature_2 only describes one."""
        last = snake_case(self.name).rpartition("_")[2]
        return names_unit(self.name) and (names_unit(last) or last in _IDS)

    @property
    def stem(self) -> str:
        return snake_case(self.name).partition("_")[0]

    @property
    def is_numeric(self) -> bool:
        """A few bad cells are a fault to report, and do not make it another kind of column."""
        return len(self.numbers) > 0.8 * len(self.cells)

    @property
    def is_chance(self) -> bool:
        return sum(0 <= x <= 1 for x in self.numbers) > 0.8 * len(self.cells)

    @property
    def is_logged(self) -> bool:
        return self.says(_OLD) or not self.says(_NEW)

    @property
    def is_label(self) -> bool:
        return not self.is_numeric or all(x.is_integer() for x in self.numbers)


class _Unclaimed:
    """The columns that have no role yet, and the roles so far."""

    def __init__(self, columns: list[_Column], data: dict[str, Any]) -> None:
        self.all, self.data = {column.name: column for column in columns}, data

    def those(self, fits: Callable[[_Column], bool]) -> list[_Column]:
        return [x for x in self.all.values() if x.name not in self.data.values() and fits(x)]

    def names_an_action(self, column: _Column) -> bool:
        """Such as p_pills: the chance of that action, and not of whichever was logged."""
        action = self.all.get(self.data.get("action", ""))
        labels = {*map(snake_case, {*action.cells})} - {""} if action else set()
        return 0 < len(labels) <= _MOST_STATES and column.says("|".join(labels))

    def claim(self, field: str, words: tuple[str, ...], fits: Callable[[_Column], bool]) -> None:
        for each in () if field in self.data else words:
            if found := [column for column in self.those(fits) if column.says(each)]:
                exact = [x for x in found if x.spells(f"({each})(_id)?")]
                if len(best := exact or found) == 1:
                    self.data[field] = best[0].name
                return


def guess(dataset: Dataset) -> Guesses:
    stored = {}
    for field in {**Data.model_fields, **Draws.model_fields}:
        with suppress(DataError):  # Two columns have that name.
            if column := dataset.find(field):
                stored[field] = column
    rows = some_rows(dataset, 0, _ROWS)
    names = [x.name for x in dataset.manifest.columns[:_COLUMNS] if x.width is None]
    columns = [
        _Column(name, cells, _numbers(cells)) for name in names if (cells := cells_of(rows, name))
    ]
    free = _Unclaimed(columns, dict(stored))
    _guess_logged(free)
    doubts = _doubts(sample_of(dataset, _ROWS), free)
    _guess_pscore(free, doubts)
    _guess_episodes(free)
    policies = _policies(free)
    data = {field: value for field, value in free.data.items() if field not in stored}
    return Guesses(data=data, policies=policies, stored=stored, doubts=doubts)


def _number(cell: str) -> float:
    try:
        return float({"true": "1", "false": "0"}.get(cell.lower(), cell.replace(",", ".")))
    except ValueError:
        return math.nan


def _numbers(cells: list[str]) -> list[float]:
    return [number for number in map(_number, cells) if not math.isnan(number)]


def _guess_logged(free: _Unclaimed) -> None:
    def is_plain(column: _Column) -> bool:
        return column.is_logged and not column.says(f"{_CHANCE}|predicted|pred|expected")

    def may_be_state(column: _Column) -> bool:
        is_later = column.says("next|new|after|final|end")
        return column.is_label and not is_later and 1 < len({*column.cells}) <= _MOST_STATES

    free.claim("reward", _REWARD, lambda x: x.is_numeric and is_plain(x))
    free.claim("action", _ACTION, lambda x: x.is_label and is_plain(x))
    if "state_features" not in free.data:
        free.claim("state", _STATE, may_be_state)


def _doubts(rows: Dataset, free: _Unclaimed) -> dict[str, str]:
    """Where the action is not known, any column of two values may be the treatment."""
    action, columns = free.data.get("action"), free.all.values()
    flags = [action] if action else [x.name for x in columns if len({*x.cells}) <= 2]
    taken = {flag: cells for flag in flags[:_MOST_FLAGS] if (cells := cells_of(rows, flag))}
    doubts = {}
    for name in (x.name for x in columns if x.is_chance and x.is_logged and not x.is_label):
        chances = np.array([_number(cell) for cell in cells_of(rows, name) or ()])
        for flag, cells in taken.items():
            if label := treated_label(chances, cells, flag == action):
                doubts[name] = (
                    f"“{name}” may be the chance that “{flag}” is “{label}”, whatever was done. If"
                    " so, it gives a wrong answer here: the other rows need 1 minus it."
                )
    return doubts


def _guess_pscore(free: _Unclaimed, doubts: dict[str, str]) -> None:
    def fits(column: _Column) -> bool:
        of_reward = column.says("|".join(_REWARD)) and not column.spells("propensity_scores?")
        of_other = of_reward or free.names_an_action(column)
        return column.is_chance and column.is_logged and not (column.is_label or of_other)

    if free.data.keys().isdisjoint(LOGGERS):
        free.claim("pscore", ("propensity|pscore|ps", _OLD, _CHANCE), fits)
        if free.data.get("pscore") in doubts:
            del free.data["pscore"]


def _guess_episodes(free: _Unclaimed) -> None:
    """Rows that share an id may be one episode's steps, or one user's separate decisions. A column
    that counts them says the first. A clock could be either, so then the user must say.
    """
    data = free.data
    if data.keys() & {*MARKERS, "terminated", "truncated"}:
        return
    ids = free.those(lambda x: x.is_label and (x.is_unit or x.says("episode|trajectory")))
    ids.sort(key=lambda x: not x.says("episode|trajectory"))
    steps = [x for x in free.all.values() if x.says(_STEP) and x not in ids]
    for id in ids:
        counter = next((step for step in steps if _counts(step, id)), None)
        if counter or id.says("episode|trajectory"):
            data["trajectory_id"] = id.name
            data.update({"step": counter.name} if counter else {})
            return
    # An id of any name will do, if its values recur so often that the count is no chance.
    for counter in [*steps, *free.those(lambda x: x.says(_SLOT))]:
        for id in free.those(lambda x: x.is_label):
            if 2 * len({*id.cells}) <= len(id.cells) and _counts(counter, id):
                data.update(trajectory_id=id.name, step=counter.name)
                return
    recurring = [x for x in ids if len({*x.cells}) < len(x.cells) and not x.says("device|is|new")]
    if people := [x for x in recurring if not x.says(_ACTION[1])]:
        data.setdefault("cluster_id", max(people, key=lambda x: len({*x.cells})).name)
    if not (people and steps):
        data["step_per_trajectory"] = 1


def _counts(step: _Column, id: _Column) -> bool:
    """Whether it numbers each id's rows: never twice alike, and mostly from one start."""
    if len(step.numbers) < len(step.cells) or not step.is_label:
        return False
    by_id = defaultdict(list)
    for name, number in zip(id.cells, step.numbers, strict=True):
        by_id[name].append(number)
    runs = [sorted(run) for run in by_id.values() if len(run) > 1]
    first = min(step.numbers)
    counting = sum(run == [first + i for i in range(len(run))] for run in runs)
    return first in (0, 1) and counting > len(runs) / 2


def _policies(free: _Unclaimed) -> dict[str, dict[str, Any]]:
    data = free.data
    found = {
        "target" if data[field] == field else data[field]: {field: data[field]}
        for field in (DIST, TARGET_PSCORE, CHOICE)
        if field in data
    }
    action = free.all.get(data.get("action", ""))
    labels = sorted({*action.cells}, key=lambda x: (x.isdigit() and len(x), x)) if action else []
    for name, columns in (tables := _distributions(free, labels)).items():
        found[name], data["action_labels"] = {DIST: columns}, labels
    others = free.those(lambda x: all(x.name not in names for names in tables.values()))
    # Beside p_new, p_live and p_bold are policies too.
    stems = {x.stem for x in others if x.is_chance and x.says(_NEW) and x.says(_CHANCE)}
    # Any flag holds the values of an action that is a flag.
    is_worded = action and not (action.is_numeric or {x.lower() for x in labels} <= _ANSWERS)
    for column in others:
        if column.says("|".join((*_REWARD, _FACT))):
            continue
        is_new = column.says(_NEW) and not column.says(_OLD)
        if (
            (is_new or column.stem in stems)
            and column.is_chance
            and (column.says(_CHANCE) or not column.is_label)
        ):
            of_treatment = len(labels) == 2 and column.says("treat|treated|treatment")
            if not (of_treatment or free.names_an_action(column)):
                found[column.name] = {TARGET_PSCORE: column.name}
        elif action and {*column.cells} <= {*labels} and (is_new or is_worded):
            found[column.name] = {CHOICE: column.name}
    return found


def _distributions(free: _Unclaimed, labels: list[str]) -> dict[str, list[str]]:
    """Sets of columns such as new_rest, new_pills: one for each action, with one stem."""
    stems: dict[str, dict[str, str]] = defaultdict(dict)
    for column in free.those(lambda x: x.is_chance and not x.says(_OLD)):
        for label in labels[:_MOST_STATES]:
            if stem := re.fullmatch(f"(.+?)[\\W_]+{re.escape(label)}\\W?", column.name, re.I):
                stems[stem[1]][label] = column.name
    return {
        stem: [columns[label] for label in labels]
        for stem, columns in stems.items()
        if len(columns) == len(labels) > 1
        and abs(sum(free.all[name].numbers[0] for name in columns.values()) - 1) < 0.02
    }
