"""A comparison from start to end: check, value, infer, judge and rank."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from estimators.analyses.compare.accuracy import score_estimator, top_k
from estimators.analyses.compare.choice import allowed_for_all, choose_estimator
from estimators.analyses.compare.criteria import Criteria
from estimators.analyses.compare.gains import Contender, rounding
from estimators.analyses.compare.ranking import probability_best, ranked, recommended
from estimators.analyses.compare.results import Comparison, PolicyFit
from estimators.analyses.estimate import sizes
from estimators.analyses.preparation import (
    Prepared,
    check_kernel,
    named_estimators,
    preparation_cost,
    prepare,
    with_pscore,
)
from estimators.analyses.reach import behavior_cost, behavior_value, horizon_of, reaching
from estimators.analyses.settings import Settings
from estimators.analyses.task import Task, seed_or_drawn
from estimators.arrays import Floats, finite
from estimators.core.catalogue import Estimator
from estimators.core.cdf.support import Support
from estimators.core.statistic import Statistic, stack
from estimators.cost import Cost, cost, resampling_cost
from estimators.data.log import Log
from estimators.data.policy import Policy
from estimators.data.validation import PolicyFields, make_policy
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.wording import explain
from estimators.errors import DataError, naming
from estimators.inference.infer import infer
from estimators.inference.interval import Interval
from estimators.inference.methods import inference_cost
from estimators.runner import Runner

if TYPE_CHECKING:
    from estimators.analyses.compare.risk import Risk


def compare(
    log: Log,
    policies: Mapping[str, Policy | PolicyFields],
    estimator: str | None = None,
    *,
    random_state: int | None = None,
    runner: Runner | None = None,
    **settings: Any,
) -> Comparison:
    """Rank the policies, and test each against the logging policy.

    A policy is its fields, with rows in the order that `make_log` got the log's, or what
    `make_policy` makes of them. `settings` are the fields of `Settings` and `Criteria`.
    """
    asked = {f.name: settings.pop(f.name) for f in fields(Criteria) if f.name in settings}
    made = {}
    for name, policy in policies.items():
        with naming(name):
            made[name] = policy if isinstance(policy, Policy) else make_policy(log, **policy)
    seed = seed_or_drawn(random_state)
    task = plan_comparison(log, made, estimator, Settings(**settings), Criteria(**asked), seed)
    return task.run(runner)


def plan_comparison(
    log: Log,
    policies: Mapping[str, Policy],
    estimator: str | None,
    settings: Settings,
    criteria: Criteria,
    seed: int,
) -> Task[Comparison]:
    if not policies:
        raise DataError("policies", "is empty: give at least one policy")
    for name, policy in policies.items():
        if policy.log.design is not log.design:
            raise DataError("policies", f"{name[:80]!r} was made for another log")
    named = named_estimators(None if estimator is None else [estimator], "estimator")
    settings = with_pscore(log, named, settings)
    check_kernel(policies.values(), settings)
    criteria.check(policies, settings)
    log, moved = reaching(
        log, list(policies.values()), named, settings, beyond=not criteria.by_risk
    )
    policies, chosen, scored = dict(zip(policies, moved, strict=True)), {}, []
    for name, policy in policies.items():
        with naming(name):
            chosen[name] = choose_estimator(policy, named, settings)
    if criteria.true_values is not None:
        named = named_estimators(criteria.scored_estimators, "scored_estimators")
        shared = list(set(chosen.values()))
        scored = list(
            dict.fromkeys(
                [*shared * (len(shared) == 1), *allowed_for_all(policies, named, settings)]
            )
        )
    contest = _Contest(log, policies, chosen, scored, settings, criteria, seed)
    return Task(contest.run, contest.cost)


@dataclass(frozen=True)
class _Contest:
    """`scored` are the estimators to score against true values."""

    log: Log
    policies: Mapping[str, Policy]
    estimators: Mapping[str, Estimator]
    scored: list[Estimator]
    settings: Settings
    criteria: Criteria
    seed: int

    @property
    def cost(self) -> Cost:
        design, settings, count = self.log.design, self.settings, len(self.policies)
        row = max(self.estimators.values(), key=lambda row: row.may_be_biased)  # The costliest.
        normalised, each = row.normalised + row.may_be_biased, Cost()
        if row.may_be_biased:  # Finding its reference may take a bisection over k.
            passes = 2 * design.episodes.horizon.bit_length()
            each += cost(calls=passes, cells=passes * design.episodes.n_steps)
        if settings.resamples:
            each += resampling_cost(settings.n_resamples, 0, sorted=2)
        if settings.fit.pscore or settings.confounding > 1:  # The search for its tipping point.
            each += cost(calls=200, cells=100 * design.episodes.n_steps)
        if self.criteria.by_risk:
            from estimators.analyses.distribution.estimation import curve_cost

            each += curve_cost(design, settings, 1, n_statistics=1)
        inferring = inference_cost(
            design, settings, 1 + 2 * count, normalised * count, stacked=True
        )
        preparing = self._preparing(None) + self._preparing(self.scored)
        return preparing + behavior_cost(self.log, settings) + each * count + inferring

    def _preparing(self, rows: list[Estimator] | None) -> Cost:
        """Of these estimators for every policy; with None, of each policy's own."""
        costs = (
            preparation_cost(policy, rows or [self.estimators[name]], self.settings)
            for name, policy in self.policies.items()
        )
        return Cost() if rows == [] else sum(costs, Cost())

    def run(self, preparing: Runner, resampling: Runner) -> Comparison:
        stages = (self._preparing(rows).seconds for rows in (self.scored, None))
        own = behavior_cost(self.log, self.settings).seconds
        scoring, logging, valuing = preparing.split(next(stages), own, next(stages))
        scored = self._prepared(self.scored, scoring) if self.scored else ()
        points = np.array([[value.value for value in each.values] for _, each in scored])
        baseline = behavior_value(self.log, self.settings, self.seed, logging)
        behavior, risk_of = Evidence(baseline.evaluator), self._risks()
        contenders = [
            Contender(name, each.evidence, each.values[0], baseline, risk_of(each.evidence))
            for name, each in self._prepared(None, valuing)
        ]
        statistics = [baseline, *(each.value for each in contenders)]
        risks = filter(None, (each.risk.statistic for each in contenders if each.risk))
        gains = stack(*(each.gain for each in contenders))
        intervals = infer([*statistics, *risks, gains], self.settings, self.seed, resampling)
        return self._scored(self._comparison(contenders, intervals, risk_of(behavior)), points)

    def _prepared(
        self, rows: list[Estimator] | None, runner: Runner
    ) -> Iterator[tuple[str, Prepared]]:
        """Each policy in turn. A logging policy that is fitted for the first serves them all."""
        log, stages = self.log, runner.split(*[1] * len(self.policies))
        shared: dict[Any, Any] = {}
        for (name, policy), stage in zip(self.policies.items(), stages, strict=True):
            policy = replace(policy, log=log) if log.pscore_fit else policy
            with naming(name):
                prepared = prepare(
                    policy, rows or [self.estimators[name]], self.settings, self.seed, stage, shared
                )
            log = prepared.policy.log
            yield name, prepared

    def _risks(self) -> Callable[[Evidence], "Risk | None"]:
        if not self.criteria.by_risk:
            return lambda _: None
        # These load SciPy, which a ranking by value need not wait for.
        from estimators.analyses.compare.risk import Risk
        from estimators.analyses.distribution.estimation import Estimation

        shared = Support.of_log(self.log, self.settings.gamma), self.settings, [self.criteria.level]
        return lambda evidence: Risk(Estimation(evidence, *shared), self.criteria.rank_by == "cvar")

    def _comparison(
        self,
        contenders: list[Contender],
        intervals: Mapping[Statistic, Interval],
        risk: "Risk | None",
    ) -> Comparison:
        baseline, truth = contenders[0].baseline, self.criteria.true_values or {}
        wins = self._wins(contenders, intervals).tolist()
        rows = [
            replace(
                each.row(intervals, self.settings),
                probability_best=finite(share),
                true_value=truth.get(each.name),
            )
            for each, share in zip(contenders, wins, strict=True)
        ]
        rows = ranked(rows, self.criteria.rank_by)
        behavior_risk = risk.statistic.value if risk and risk.statistic else None
        codes = (code for row in rows for code in (*row.reasons, *row.difference_reasons))
        return Comparison(
            **sizes(self.log),
            random_state=self.seed,
            estimator=min(self.estimators.values(), key=lambda row: (row.marginal, row.model)).name,
            horizon=horizon_of(self.log, self.settings),
            rank_by=self.criteria.rank_by,
            behavior_value=baseline.value,
            behavior_lower=intervals[baseline].lower,
            behavior_upper=intervals[baseline].upper,
            behavior_risk=behavior_risk,
            recommended=recommended(rows, behavior_risk),
            policies=rows,
            explanations=explain(codes, self.log.design),
            fitted=[
                PolicyFit(policy=each.name, **vars(fit))
                for each in contenders
                for fit in each.evidence.evaluator.policy.fits
            ],
        )

    def _wins(self, contenders: list[Contender], intervals: Mapping[Statistic, Interval]) -> Floats:
        """Each policy's share of the resamples in which it leads; NaN with no resamples."""
        width = self.settings.n_resamples if self.settings.resamples else 1
        draws = np.full((len(contenders), width), np.nan)
        for row, each in zip(draws, contenders, strict=True):
            statistic = each.risk.statistic if each.risk else each.gain
            if statistic and (replicates := intervals[statistic].replicates) is not None:
                row[:] = replicates + statistic.offset
        return probability_best(draws, rounding(contenders[0].baseline))

    def _scored(self, comparison: Comparison, points: Floats) -> Comparison:
        """`points` has a row for each policy, and a column for each scored estimator."""
        truth = self.criteria.truth(self.policies, comparison.behavior_value)
        if truth is None:
            return comparison
        pairs = list(zip(self.scored, points.T, strict=True))
        return replace(
            comparison,
            safety_threshold=truth.safety_threshold,
            estimator_scores=[score_estimator(row.name, values, truth) for row, values in pairs],
            top_k=[top for row, values in pairs for top in top_k(row.name, values, truth)],
        )
