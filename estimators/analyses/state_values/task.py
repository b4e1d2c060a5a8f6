"""V(s) and Q(s, a) by ordinary and weighted importance sampling (Sutton and Barto, 5.5 and 5.6)."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from estimators.analyses.settings import Range, Settings
from estimators.analyses.state_values.bounds import Estimates
from estimators.analyses.state_values.passes import summarise
from estimators.analyses.state_values.results import (
    FORMAT_VERSION,
    OTHER_VERSION,
    ActionValue,
    Checkpoint,
    StateValue,
    StateValues,
)
from estimators.analyses.state_values.sums import Sums
from estimators.analyses.state_values.tables import Keys, Table, altered
from estimators.analyses.state_values.visits import (
    Pairs,
    Visit,
    actions_of,
    names,
    states_of,
)
from estimators.arrays import Array, Bools, Coded, Floats
from estimators.data import checks
from estimators.data.log import Log
from estimators.data.validation import TARGETS
from estimators.diagnostics import Verdict, advice, verdict
from estimators.errors import DataError
from estimators.runner import Runner


@dataclass(frozen=True, eq=False)
class _Part:
    """One table to make: its rows, the row of each logged step, and its earlier batches."""

    keys: Keys
    codes: Array
    earlier: Table | None

    @property
    def n_rows(self) -> int:
        return len(self.keys.joined(self.earlier.keys)[0] if self.earlier else self.keys)

    def table(self, sums: Sums) -> Table:
        table = Table(self.keys, sums)
        return table.merged(self.earlier) if self.earlier else table


@dataclass(frozen=True, eq=False)
class Task:
    """A table of values that has passed every check. Build one with `make_task`."""

    log: Log
    visit: Visit
    settings: Settings
    previous: Checkpoint | None
    parts: list[_Part]
    n_rows: int

    @property
    def seconds(self) -> float:
        """The predicted time on one core, with that of writing the rows out."""
        return 2e-3 + 1.5e-7 * self.log.episodes.n_steps * len(self.parts) + 1.2e-5 * self.n_rows

    def run(self, runner: Runner) -> StateValues:
        columns = [part.codes for part in self.parts]
        sums, seen = summarise(self.log, columns, self.visit, self.settings.gamma, runner)
        tables = [part.table(each) for part, each in zip(self.parts, sums, strict=True)]
        saved = self._checkpoint(tables, *seen)
        rows = [self._rows(table, saved) for table in tables]
        codes = (code for table in rows for row in table for code in row.reasons)
        return StateValues(
            n_trajectories=saved.n_trajectories,
            n_steps=saved.n_steps,
            gamma=saved.gamma,
            visit=saved.visit,
            states=rows[0],
            actions=rows[1] if len(rows) > 1 else [],
            explanations=advice.explain(codes, advice.STATE_VALUES),
            checkpoint=saved,
        )

    def _checkpoint(self, tables: list[Table], low: float, high: float) -> Checkpoint:
        episodes, before = self.log.episodes, self.previous
        return Checkpoint(
            format_version=FORMAT_VERSION,
            gamma=self.settings.gamma,
            visit=self.visit,
            n_trajectories=episodes.n + (before.n_trajectories if before else 0),
            n_steps=episodes.n_steps + (before.n_steps if before else 0),
            lowest_return=min(low, before.lowest_return) if before else low,
            highest_return=max(high, before.highest_return) if before else high,
            states=tables[0].saved(),
            actions=tables[1].saved() if len(tables) > 1 else None,
        )

    def _rows(self, table: Table, saved: Checkpoint) -> list[Any]:
        seen = saved.lowest_return, saved.highest_return
        low, high = self.settings.return_range or seen
        estimates = Estimates(table.sums, min(low, seen[0]), max(high, seen[1]))
        ordinary = weighted = (np.full(len(table.keys), np.nan),) * 2
        if self.settings.ci:
            ordinary = estimates.ordinary_bounds(self.settings.alpha)
            weighted = estimates.weighted_bounds(self.settings.alpha)
        exceeded = estimates.high - estimates.low > (high - low) * (1 + 1e-9)
        reasons = estimates.reasons(saved.n_steps / saved.n_trajectories)
        verdicts = _verdicts(reasons, ["return_range_exceeded"] * exceeded)
        columns: list[Any] = [
            names(table.keys.state),
            table.sums.visits.tolist(),
            table.sums.episodes.tolist(),
            *map(_nullable, (estimates.ordinary, *ordinary, estimates.weighted, *weighted)),
            table.sums.effective_sample_size.tolist(),
            [each.reliability for each in verdicts],
            [list(each.reasons) for each in verdicts],
        ]
        if table.keys.action is None:
            return list(map(StateValue, *columns))
        return list(map(ActionValue, *columns, names(table.keys.action)))


def _nullable(values: Floats) -> list[float | None]:
    return np.where(np.isfinite(values), values.astype(object), None).tolist()  # type: ignore[call-overload,no-any-return]


def _verdicts(reasons: dict[str, Bools], common: list[str]) -> list[Verdict]:
    """One for each row. Rows share few sets of reasons, so each set is judged once."""
    masks = np.sum([rows << bit for bit, rows in enumerate(reasons.values())], axis=0).tolist()
    judged = {
        mask: verdict([*common, *(code for bit, code in enumerate(reasons) if mask >> bit & 1)])
        for mask in set(masks)
    }
    return [judged[mask] for mask in masks]


def make_task(log: Log, visit: Visit, settings: Settings, previous: Checkpoint | None) -> Task:
    if visit not in get_args(Visit):
        raise DataError("visit", 'must be "first" or "every"')
    if settings.ci not in ("score", None):
        raise DataError("ci", 'must be "score", or null for no interval')
    states = states_of(log)
    _check_ratios(log)
    with_actions = log.action is not None and not log.continuous
    earlier = _restore(previous, visit, settings, with_actions) if previous else (None, None)
    keys = Keys(Coded(np.arange(len(states.labels)), states.labels))
    parts = [_Part(keys, states.codes, earlier[0])]
    if with_actions:
        pairs = Pairs.of(states, actions_of(log))
        parts.append(_Part(Keys(pairs.state, pairs.action), pairs.codes, earlier[1]))
    return Task(log, visit, settings, previous, parts, sum(part.n_rows for part in parts))


def _check_ratios(log: Log) -> None:
    log.need("pscore", "importance weights")
    checks.one_of(True, **{name: getattr(log, name) for name in TARGETS})
    if log.smoothed:
        raise DataError(
            "evaluation_policy_action",
            "needs a kernel where actions are continuous, and state values use none. Give the"
            " density of a stochastic target as evaluation_policy_pscore",
        )


def _restore(
    previous: Checkpoint, visit: Visit, settings: Settings, with_actions: bool
) -> tuple[Table, Table | None]:
    if previous.format_version != FORMAT_VERSION:
        raise DataError("previous", OTHER_VERSION)
    for name, now in (("gamma", settings.gamma), ("visit", visit)):
        if (before := getattr(previous, name)) != now:
            raise DataError(
                name, f"is {now}, but previous was made with {before}: set the same, or start anew"
            )
    if with_actions != (previous.actions is not None):
        had = "previous was made without" if with_actions else "previous was made with"
        raise DataError("action", f"must be discrete in every batch or in none, and {had} it")
    if not -1e110 <= previous.lowest_return <= previous.highest_return <= 1e110:
        raise altered("a checkpoint with an impossible range of returns")
    if not 0 < previous.n_trajectories <= previous.n_steps <= 10**15:
        raise altered("a checkpoint with impossible counts")
    actions = None if previous.actions is None else Table.restored(previous.actions, True)
    return Table.restored(previous.states, False), actions


def state_values(
    log: Log,
    *,
    visit: Visit = "first",
    gamma: float = 1.0,
    ci: str | None = "score",
    alpha: float = 0.05,
    return_range: Range | None = None,
    previous: StateValues | None = None,
) -> StateValues:
    """The target's value of each logged state and action; with `previous`, over both batches."""
    settings = Settings(gamma=gamma, ci=ci, alpha=alpha, return_range=return_range)
    return make_task(log, visit, settings, previous.checkpoint if previous else None).run(Runner())
