"""A comparison's request: its checks, and what it will cost."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from estimators.analyses.compare.choice import allowed_for_all, choose_estimator
from estimators.analyses.compare.contest import Contest
from estimators.analyses.compare.criteria import Criteria
from estimators.analyses.compare.results import Comparison
from estimators.analyses.preparation import (
    check_kernel,
    named_estimators,
    preparation_cost,
    with_pscore,
)
from estimators.analyses.reach import behavior_cost, reaching
from estimators.analyses.settings import Settings
from estimators.analyses.task import Task, seed_or_drawn
from estimators.arrays import Coded
from estimators.core.catalogue import Estimator
from estimators.cost import Cost, cost, resampling_cost
from estimators.data.horizon import without_censored
from estimators.data.log import Log
from estimators.data.metrics import MetricFields, placed, read_metrics, with_segments
from estimators.data.policy import Policy
from estimators.data.validation import PolicyFields, make_policy
from estimators.errors import DataError, missing, naming
from estimators.inference.methods import inference_cost
from estimators.runner import Runner

MOST_SCORECARD_ROWS = 100_000
# Weight that is lost moves a value by about this many standard errors, or fewer.
_NEGLIGIBLE = 0.25
# What fitting a model costs on a log of any size.
_LEAST_FIT = Cost(0.5)


def compare(
    log: Log,
    policies: Mapping[str, Policy | PolicyFields],
    estimator: str | None = None,
    *,
    metrics: Mapping[str, MetricFields] | None = None,
    segment: ArrayLike | Coded | None = None,
    random_state: int | None = None,
    runner: Runner | None = None,
    **settings: Any,
) -> Comparison:
    """Rank the policies, and test each against the baseline, by each metric and in each segment.

    A policy is its fields or what `make_policy` makes of them. All arrays have their rows in the
    order that `make_log` got the log's. `settings` are the fields of `Settings` and `Criteria`.
    """
    asked = {f.name: settings.pop(f.name) for f in fields(Criteria) if f.name in settings}
    made = {}
    for name, policy in policies.items():
        with naming(name):
            made[name] = policy if isinstance(policy, Policy) else make_policy(log, **policy)
    question = Settings(**settings), Criteria(**asked), seed_or_drawn(random_state)
    return plan_comparison(log, made, estimator, *question, metrics, segment).run(runner)


def plan_comparison(
    log: Log,
    policies: Mapping[str, Policy],
    estimator: str | None,
    settings: Settings,
    criteria: Criteria,
    seed: int,
    metrics: Mapping[str, MetricFields] | None = None,
    segment: ArrayLike | Coded | None = None,
) -> Task[Comparison]:
    if not policies:
        raise DataError("policies", "is empty: give at least one policy")
    for name, policy in policies.items():
        if policy.log.design is not log.design:
            raise DataError("policies", f"{name[:80]!r} was made for another log")
    log, measured = read_metrics(with_segments(log, segment), metrics, settings.direction)
    named = named_estimators(None if estimator is None else [estimator], "estimator")
    settings = with_pscore(log, named, replace(settings, direction=measured[0].direction))
    check_kernel(policies.values(), settings)
    criteria.check(policies, settings, measured[0])
    moved = [placed(policy, log) for policy in policies.values()]
    if log.uncut and log.segment is not None:  # Some segments may be cut more often than others.
        log, moved = without_censored(log.uncut, [each.uncut or each for each in moved])
    log, moved = reaching(log, moved, named, settings, beyond=not criteria.by_risk)
    policies, chosen = dict(zip(policies, moved, strict=True)), {}
    _check_breakdown(log, len(policies) * len(measured))
    for name, policy in policies.items():
        with naming(name):
            chosen[name] = choose_estimator(policy, named, settings)
    scored = [] if criteria.true_values is None else _scored(policies, chosen, settings, criteria)
    contest = Contest(log, policies, chosen, scored, measured, settings, criteria, seed)
    return Task(contest.run, _cost(contest))


def _n_segments(log: Log) -> int:
    return 0 if log.segment is None else len(log.segment.labels)


def _check_breakdown(log: Log, whole_rows: int) -> None:
    if (rows := whole_rows * (1 + _n_segments(log))) > MOST_SCORECARD_ROWS:
        problem = (
            f"would give a scorecard of {rows:,} rows, past the limit of {MOST_SCORECARD_ROWS:,}:"
            " ask for fewer segments, metrics or policies"
        )
        raise DataError("segment", problem, kind="too_large")
    if log.segment is not None and log.uncut:
        _check_followed(log, log.uncut)
    if log.segment is not None and log.outlook and not log.has_states:
        problem = "or state_features is required for segments, at a horizon past the logged steps"
        raise missing("state", problem)


def _check_followed(log: Log, uncut: Log) -> None:
    """Episodes that were cut need others of their segment that went on, to stand for them."""
    assert log.segment is not None
    assert uncut.segment is not None
    before, after = (
        np.bincount(x.codes, design.sample_weight, len(x.labels))
        for x, design in ((uncut.segment, uncut.design), (log.segment, log.design))
    )
    if (lost := before - after).sum() > _NEGLIGIBLE * before.sum() / np.sqrt(uncut.episodes.n):
        name = str(log.segment.labels[lost.argmax()])[:80]
        problem = (
            f"in {name!r}, all the longest episodes are cut short, so nothing shows how they go on."
            " Ask for a shorter horizon, or join that segment to another"
        )
        raise DataError("segment", problem)


def _scored(
    policies: Mapping[str, Policy],
    chosen: Mapping[str, Estimator],
    settings: Settings,
    criteria: Criteria,
) -> list[Estimator]:
    named = named_estimators(criteria.scored_estimators, "scored_estimators")
    shared = list(set(chosen.values()))
    rows = [*shared * (len(shared) == 1), *allowed_for_all(policies, named, settings)]
    return list(dict.fromkeys(rows))


def _cost(contest: Contest) -> Cost:
    """The segments together are one more log of the whole's size."""
    log, settings, count = contest.log, contest.settings, len(contest.policies)
    design, segments, columns = log.design, _n_segments(log), len(log.rewards)
    row = max(contest.estimators.values(), key=lambda row: row.may_be_biased)  # The costliest.
    each, once = cost(calls=30 * (1 + segments)), Cost()
    if contest.summed:
        cells = design.episodes.n * (count + columns) * (1 if design.simple else 3) / 2
        return cost(cells=cells) + each * count * len(contest.metrics)
    if row.may_be_biased:  # Finding its reference may take a bisection over k.
        passes = 2 * design.episodes.horizon.bit_length()
        each += cost(calls=passes, cells=passes * design.episodes.n_steps)
    if row.marginal and design.episodes.horizon > 1:
        each += _LEAST_FIT * segments
    if settings.resamples:
        each += resampling_cost(settings.n_resamples, 2, sorted=2)
    if settings.fit.pscore or settings.confounding > 1:  # The search for its tipping point.
        once += cost(calls=200, cells=100 * design.episodes.n_steps)
    if contest.criteria.by_risk:
        from estimators.analyses.distribution.estimation import curve_cost

        once += curve_cost(design, settings, 1, n_statistics=1)
    normalised = (row.normalised + row.may_be_biased) * count
    metric = inference_cost(design, settings, 1 + 2 * count, normalised)
    metric += behavior_cost(log, settings)
    for name, policy in contest.policies.items():
        metric += preparation_cost(policy, [contest.estimators[name]], settings)
        if contest.scored:
            once += preparation_cost(policy, contest.scored, settings) * (1 / count)
    rounds = max(columns, len(contest.metrics))
    total = (metric * (2 if segments else 1) + each * count) * rounds + once * count
    # One metric's resamples are let go before the next one's are drawn.
    first = metric + (each + once) * count
    return replace(first, resampling=total.seconds - first.preparing)
