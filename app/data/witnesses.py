"""Hold the episodes against the stored columns that did not form them.

A column may tell where episodes end, which episode a row is of, or in what order the steps came.
Its name may say so, and then all of it is read. Else only what it holds can, and the first
episodes are enough to see that.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.data.clocks import Clock, names_order, read_clock
from app.data.layout import Layout
from app.data.markers import MARKING, group_rows, marking_key
from app.data.repeats import repeated, row_hashes
from app.data.resets import resets_states
from app.data.schemas import Data, LoggedFields
from app.data.source import Source
from app.datasets.aliases import ALIASES, snake_case
from estimators import DataError
from estimators.arrays import Array, Bools
from estimators.fields import ENDINGS, MARKERS, STATES

_SAMPLE_STEPS, _MOST_COLUMNS = 20_000, 200
_CUT = re.compile("trunc|censor|timed?.?out|time.?limit", re.IGNORECASE)
_INCIDENT = re.compile("^(?!time_?limit).*(timed?_?out|truncated_)")
_EPISODE = "(episode|ep|eps|trajectory|traj|rollout|mdp)"
_END = re.compile(
    f"(is_)?(dones?|terminals?|terminated|last(_step)?)|{_EPISODE}_(ends?|ended|over|done)"
    f"|end_of_{_EPISODE}"
)
_START = re.compile(f"is_first|first_step|{_EPISODE}_starts?|new_{_EPISODE}")
# By itself, eps is likelier to be epsilon.
_ID = re.compile(f"(?!eps$){_EPISODE}(_?(id|no|num|number|index|idx))?")
# An episode has one of each of these, while it may move between sites, wards or devices.
_OWNER = re.compile("(env|user|patient|subject|customer|participant|session)(_?(id|index|idx))?")


def names_cut(name: str) -> bool:
    return bool(_CUT.search(name))


def settle_episodes(source: Source, data: LoggedFields, named: dict[str, Any]) -> dict[str, Any]:
    """The fields, with any column that can only be the steps' order or their time limit.

    Any other contradiction is refused. Setting the column's field to null overrules it.
    """
    dataset, columns, features = source.dataset, _unused(source, named), _timed(source, named)
    assert dataset is not None
    if not (columns or features):
        return named

    def hear() -> dict[str, Array]:
        return {"mend": np.array([*_hear(source, data, named, columns, features)], str)}

    key = marking_key(data, named)
    heard = (*columns, "", *features, "", *_states(source, named))
    found = dataset.derived(("episodes", key, *heard), hear) if key else hear()
    for field, place in found["mend"].tolist():
        column = [*columns, *features][int(place)]
        source.notes.append(f"Column {column[:80]!r} was read as {field}.")
        return settle_episodes(source, data, named | {field: column})
    return named


def _hear(
    source: Source,
    data: LoggedFields,
    named: dict[str, Any],
    columns: list[str],
    features: list[str],
) -> Iterator[tuple[str, int]]:
    """A field to add, if there is one, and the place of its column among these."""
    assert source.dataset is not None
    if (rows := group_rows(source, named)).lengths.max() == 1:
        return
    hearing = _Hearing(source, data, named, Layout.of(source.dataset, rows), columns)
    if not (mend := hearing.order(features) or hearing.ends()):
        hearing.ids()
    yield from ((field, [*columns, *features].index(name)) for field, name in mend.items())


def _unused(source: Source, named: dict[str, Any]) -> list[str]:
    """The columns that are no field, unless one that marks episodes."""
    used = source.used(named) | source.found(Data.model_fields.keys() - {*MARKING})
    return [name for name in _by_row(source) if name not in used]


def _timed(source: Source, named: dict[str, Any]) -> list[str]:
    """The step is often a part of the state, and tells the order no less for that."""
    states = source.used({name: named.get(name) for name in STATES})
    return [name for name in _by_row(source) if name in states and names_order(name)]


def _states(source: Source, named: dict[str, Any]) -> list[str]:
    """Those that the request names, or else those stored, though the analysis may not read them."""
    return sorted(source.used({name: named.get(name) for name in STATES}) or source.found(STATES))


def _by_row(source: Source) -> list[str]:
    assert source.dataset is not None
    manifest = source.dataset.manifest
    return [x.name for x in manifest.columns if (x.width or 1, x.n_rows) == (1, manifest.n_rows)]


@dataclass
class _Hearing:
    source: Source
    data: LoggedFields
    named: dict[str, Any]
    layout: Layout
    columns: list[str]

    def __post_init__(self) -> None:
        self.marker = next(name for name in (*MARKERS, *ENDINGS) if name in self.named)
        self.by_id, self.by_flags = self.marker == "trajectory_id", self.marker in ENDINGS
        self.sample = self.layout.head(_SAMPLE_STEPS)

    def order(self, features: list[str]) -> dict[str, str]:
        if "step" in self.named or self._overruled("step"):
            return {}
        clocks = list(self._each(lambda name, seen: read_clock(name, self.layout, seen), features))
        # A surer sign that the order is right outweighs a weaker one against it.
        flagged = bool(self.named.keys() & ENDINGS or self.source.found(ENDINGS))
        bar = max((clock.weight for clock in clocks if clock.agrees), default=0)
        against = [
            clock
            for clock in clocks
            if clock.fall is not None
            and (clock.weight == Clock.NAMED or clock.weight > bar)
            and not (flagged and clock.counts_down and clock.weight == Clock.WEAK)
        ]
        if not against:
            for clock in clocks:
                self._check_ties(clock)
            return {}
        clock = max(against, key=lambda clock: clock.weight)
        if self.by_id and clock.orders and not bar:
            return {"step": clock.name}
        mend = "give it as step" if self.by_id else "map trajectory_id and step"
        raise self._refusal(
            "step", clock.name, "stops rising", clock.fall, f"sort by it, or {mend}"
        )

    def ends(self) -> dict[str, str]:
        for name, field, row, is_limit in self._each(self._ending):
            open_ = "truncated" not in self.named and not self._overruled("truncated")
            if self.by_flags and is_limit and names_cut(name) and open_:
                return {"truncated": name}
            free = next((each for each in (field, *ENDINGS) if each not in self.named), None)
            if free and not self._overruled(free):
                mend = "list every column that ends an episode in done"
                raise self._refusal(free, name, "marks an end", row, mend)
        return {}

    def ids(self) -> None:
        field = "step" if self.by_id else "trajectory_id"
        if field not in self.named and not self._overruled(field):
            for name, row in self._each(self._changing):
                raise self._refusal(field, name, "changes", row, "give it as trajectory_id")

    def _each(
        self, test: Callable[[str, Layout | None], Any], more: Iterable[str] = ()
    ) -> Iterator[Any]:
        """The findings. The sample is offered for so many columns. An unfit one says nothing."""
        for count, name in enumerate([*more, *self.columns]):
            found = None
            with suppress(DataError):
                found = test(name, self.sample if count < _MOST_COLUMNS else None)
            if found is not None:
                yield found

    def _ending(self, name: str, sample: Layout | None) -> tuple[str, str, int, bool] | None:
        words = snake_case(name)
        field = next((each for each in ENDINGS if words in (each, *ALIASES[each])), None)
        # Beside ids and steps, a name such as has_timeout is likelier to tell of the step.
        loose = not field and "step" in self.named and bool(_INCIDENT.search(words))
        field = field or ("truncated" if names_cut(name) else _END.fullmatch(words) and "done")
        starts = bool(_START.fullmatch(words))
        layout = self.layout if field or starts else None if self.by_id else sample
        if layout is None:
            return None
        flags = _flags(layout, name)
        flags = np.append(flags[1:], False) if starts else flags
        if not (inner := flags & ~layout.last).any():
            return None
        lengths = np.diff(np.flatnonzero(flags | layout.last), prepend=-1)
        is_limit = bool((lengths[inner[flags | layout.last]] == lengths.max()).all())
        if loose and not (is_limit and lengths.max() > 1):
            return None
        # With no name to go by: it cuts at one length that no episode passes, as a time limit does.
        regular = self.by_flags or flags[layout.last][:-1].all()
        timed = is_limit and regular and min(inner.sum(), lengths.max()) >= 3
        states = _states(self.source, self.named)
        if not (field or starts or timed or resets_states(layout, inner, states)):
            return None
        return name, field or "truncated", layout.row(int(inner.argmax())), is_limit

    def _changing(self, name: str, sample: Layout | None) -> tuple[str, int] | None:
        words = snake_case(name)
        named = _ID.fullmatch(words) or (_OWNER.fullmatch(words) and not self.by_id)
        layout = self.layout if named else None if self.by_id else sample
        if layout is None or (not named and layout.dataset.describe(name).type == "float"):
            return None
        codes = layout.codes(name)
        changes = (codes[1:] != codes[:-1]) & layout.inside
        if not changes.any() or not (named or _holds_ids(name, layout, codes)):
            return None
        return name, layout.row(int(changes.argmax()))

    def _check_ties(self, clock: Clock) -> None:
        """A clock that stands still only where a whole row comes twice."""
        if clock.ties is None:
            return
        if not (ties := clock.ties[:, ~self.layout.dataset.as_is(clock.ties[1])]).size:
            return
        rows, places = np.unique(ties, return_inverse=True)
        first, second = row_hashes(self.layout.dataset, rows)[places.reshape(2, -1)]
        if (first == second).all():
            why = f"in every column, and {clock.name[:80]!r} rises at every other step"
            raise repeated(self.source, ties[:, 0].tolist(), why)

    def _overruled(self, field: str) -> bool:
        return field in self.data.model_fields_set and getattr(self.data, field) is None

    def _refusal(self, field: str, name: str, does: str, row: int | None, mend: str) -> DataError:
        self.source.columns[field] = [name]
        problem = (
            f"{does} inside an episode, as {self.marker} marks them. If it tells of the episodes,"
            f" {mend}; if not, set {field} to null"
        )
        return DataError(field, problem, row)


def _flags(layout: Layout, name: str) -> Bools:
    """A gap counts as false."""
    dataset, flags = layout.dataset, np.zeros(len(layout.first), bool)
    if dataset.describe(name).fault is None:
        return layout.arranged(dataset.flags(name).reshape(-1))
    if len(rows := np.flatnonzero(~dataset.gaps(name))):
        flags[rows] = dataset.select(rows).flags(name).reshape(-1)
    return layout.arranged(flags)


def _holds_ids(name: str, layout: Layout, codes: Any) -> bool:
    """Its values recur, and each episode ends on the last row of one: too often to be chance."""
    distinct, from_end = np.unique(codes[::-1], return_index=True)
    share, n_ends = len(distinct) / len(codes), int(layout.last.sum()) - 1
    if share > 0.5 or share**n_ends > 1e-3:
        return False
    with suppress(DataError):
        if read_clock(name, layout, layout):
            return False
    return bool(np.isin(np.flatnonzero(layout.last), len(codes) - 1 - from_end).all())
