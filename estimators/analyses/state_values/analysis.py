"""V(s) and Q(s, a) by ordinary and weighted importance sampling (Sutton and Barto, 5.5 and 5.6)."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, get_args

import numpy as np

from estimators.analyses.settings import Settings
from estimators.analyses.state_values.batches import checkpoint_of, restore
from estimators.analyses.state_values.results import (
    ActionValue,
    Checkpoint,
    StateValue,
    StateValues,
)
from estimators.analyses.state_values.tables import Keys, Table, check_table_size
from estimators.analyses.task import Task
from estimators.arrays import Array, Coded, Floats, Range, rounding_within
from estimators.core.visits.passes import PIECE_STEPS, summarise
from estimators.core.visits.sums import Sums
from estimators.core.visits.visits import Pairs, Visit, actions_of, names, states_of
from estimators.cost import cost
from estimators.data.log import Log
from estimators.data.policy import Policy
from estimators.diagnostics.evidence import outside
from estimators.diagnostics.overlap import harmless_gap, mean_findings, size_findings
from estimators.diagnostics.rules import Verdict, judge, judge_table, verdict
from estimators.diagnostics.support import support_findings
from estimators.diagnostics.wording import WITH_FEW_REMEDIES, advised, explain
from estimators.errors import DataError, require
from estimators.inference.auto import unsupported
from estimators.inference.stretching import width_findings
from estimators.inference.tables import Rows, infer_table
from estimators.runner import Runner, beside

WORDING = WITH_FEW_REMEDIES | advised(
    overflow="read weighted, not ordinary",
    no_variation="unless the return is constant by design, state a return_range",
)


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


def state_values(
    log: Log,
    *,
    visit: Visit = "first",
    gamma: float = 1.0,
    ci: str | None = Settings.ci,
    alpha: float = 0.05,
    return_range: Range | None = None,
    previous: StateValues | None = None,
) -> StateValues:
    """The target's value of each logged state and action; with `previous`, over both batches."""
    settings = Settings(gamma=gamma, ci=ci, alpha=alpha, return_range=return_range)
    return plan_state_values(log, visit, settings, previous.checkpoint if previous else None).run()


def plan_state_values(
    log: Log, visit: Visit, settings: Settings, previous: Checkpoint | None
) -> Task[StateValues]:
    require(
        visit=(visit in get_args(Visit), 'be "first" or "every"'),
        ci=(settings.ci in ("auto", "score", None), 'be "auto", "score", or null for no interval'),
    )
    settings.refuse_confounding()
    states, policy = states_of(log), _checked_target(log)
    with_actions = log.action is not None and not log.continuous
    earlier = (
        restore(previous, log, visit, settings.gamma, with_actions) if previous else (None, None)
    )
    keys = Keys(Coded(np.arange(len(states.labels)), states.labels))
    parts = [_Part(keys, states.codes, earlier[0])]
    if with_actions:
        pairs = Pairs.of(states, actions_of(log))
        parts.append(_Part(Keys(pairs.state, pairs.action), pairs.codes, earlier[1]))
    check_table_size(n_rows := sum(part.n_rows for part in parts))

    def work(runner: Runner, _: Runner) -> StateValues:
        columns = [part.codes for part in parts]
        summing = partial(summarise, policy, columns, visit, settings.gamma, runner)
        saving = cache(partial(checkpoint_of, policy, visit, settings.gamma, previous))
        sums, seen = beside(summing, saving) if log.episodes.n_steps > PIECE_STEPS else summing()
        tables = [part.table(each) for part, each in zip(parts, sums, strict=True)]
        saved = saving()(tables, seen)
        return _result(log, [_rows(table, saved, settings) for table in tables], saved)

    return Task(
        work, cost(calls=20, sorted=1.5 * log.episodes.n_steps * len(parts), rows=4 * n_rows)
    )


def _checked_target(log: Log) -> Policy:
    log.need("pscore", "importance weights")
    if (policy := log.need_target()).smoothed:
        raise DataError(
            "evaluation_policy_action",
            "needs a kernel where actions are continuous, and state values use none. Give the"
            " density of a stochastic target as evaluation_policy_pscore",
        )
    return policy


def _result(log: Log, rows: list[list[Any]], saved: Checkpoint) -> StateValues:
    codes = (code for table in rows for row in table for code in row.reasons)
    return StateValues(
        n_trajectories=saved.n_trajectories,
        n_steps=saved.n_steps,
        n_clusters=saved.n_units,
        gamma=saved.gamma,
        visit=saved.visit,
        states=rows[0],
        actions=rows[1] if len(rows) > 1 else [],
        explanations=explain(codes, log.design, WORDING),
        checkpoint=saved,
    )


def _rows(table: Table, saved: Checkpoint, settings: Settings) -> list[Any]:
    """A table may have half a million rows, so they are made from whole columns."""
    assert saved.support is not None
    sums, seen = table.sums, (saved.lowest_return, saved.highest_return)
    shared = (sums.episodes == saved.n_trajectories) & (table.keys.action is None)
    rows = Rows(
        sums,
        seen,
        saved.whole,
        shared,
        unsupported(saved.support, saved.n_trajectories),
        saved.gamma,
    )
    ordinary, weighted = (infer_table(rows, settings, form) for form in (False, True))
    verdicts = _verdicts(rows, weighted, saved, settings)
    # Q takes its own action as given, so in episodes of one step it rests on no weight.
    if saved.faults and (table.keys.action is None or saved.horizon > 1):
        verdicts = [verdict(each.reasons + saved.faults) for each in verdicts]
    columns: list[Any] = [
        names(table.keys.state),
        *(count.tolist() for count in (sums.visits, sums.episodes, sums.units)),
        *map(_nullable, (sums.ordinary, *ordinary, sums.weighted, *weighted, sums.behavior)),
        sums.effective_sample_size.tolist(),
        [each.reliability for each in verdicts],
        [list(each.reasons) for each in verdicts],
    ]
    if table.keys.action is None:
        return list(map(StateValue, *columns))
    return list(map(ActionValue, *columns, names(table.keys.action)))


def _verdicts(
    rows: Rows, ends: tuple[Floats, Floats], saved: Checkpoint, settings: Settings
) -> list[Verdict]:
    sums, seen, stated = rows.sums, rows.seen, settings.return_range
    n, size = sums.units, sums.effective_sample_size
    constant = stated is None and seen[1] - seen[0] <= rounding_within(seen)
    findings = {
        "units": n,
        **size_findings(n, size, sums.weight),
        **mean_findings(size, *sums.mean_weight, harmless_gap(n, saved.horizon)),
        "overflow": np.isnan(sums.ordinary),
        "constant_returns": (size > 0) & constant,
        "outside_return_range": bool(stated and any(outside(end, stated) for end in seen)),
        "design_effect": saved.design_effect,
    }
    if settings.ci and rows.whole:
        findings["return_tail_index"] = rows.whole.returns.tail_index * rows.shared
    if settings.ci == "auto" and rows.whole:
        findings |= width_findings(ends[0] * rows.shared, ends[1] * rows.shared, rows.whole.returns)
    assert saved.support is not None
    of_log = judge(support_findings(saved.support, saved.n_trajectories, saved.n_units))
    findings["may_share_fault"] = _unlocated(sums, saved) * ~rows.shared
    verdicts = judge_table(findings, settings.ci)
    # The whole log bears on a state that every episode visits, as it does on the policy's value.
    for row in np.flatnonzero(rows.shared).tolist():
        verdicts[row] = judge(verdicts[row], of_log)
    return verdicts


def _unlocated(sums: Sums, saved: Checkpoint) -> Floats:
    """How much of each row's weight may be off, by a fault that only the whole log shows."""
    assert saved.support is not None
    (mean, error), rest = sums.mean_weight, saved.support
    if saved.horizon == 1:  # What some rows surely lack is then no other's.
        found = min(float(sums.visits @ np.maximum(1 - mean - 3 * error, 0)), rest.untried)
        rest = replace(
            rest, excess=rest.excess + found, ruled_out=rest.untried - found, unexplained=0
        )
    grave = judge(support_findings(rest, saved.n_trajectories, saved.n_units)).reliability
    most = 1 if grave == "unreliable" else rest.untried / sums.visits
    return np.asarray(np.minimum(np.abs(mean - 1) + 2 * error, most))


def _nullable(values: Floats) -> list[float | None]:
    return np.where(np.isfinite(values), values.astype(object), None).tolist()  # type: ignore[call-overload,no-any-return]
