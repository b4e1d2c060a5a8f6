"""A comparison's work: value, infer, judge and rank, one metric after another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from estimators.analyses.compare import summing
from estimators.analyses.compare.accuracy import score_estimator, top_k
from estimators.analyses.compare.criteria import Criteria
from estimators.analyses.compare.gains import Contender
from estimators.analyses.compare.headline import headline, leading
from estimators.analyses.compare.ranking import probability_best, ranked, recommended
from estimators.analyses.compare.results import Comparison, MetricRow, PolicyFit, ScoreRow
from estimators.analyses.compare.segments import segment_tests
from estimators.analyses.compare.standing import Scope, Standing, logged_worth
from estimators.analyses.compare.valuation import Sheet, Valuation, without_ranges
from estimators.analyses.estimate import sizes
from estimators.analyses.preparation import prepare
from estimators.analyses.reach import horizon_of
from estimators.analyses.settings import Settings
from estimators.arrays import Floats, by_code, finite
from estimators.caching import cached
from estimators.core.catalogue import Estimator
from estimators.core.statistic import Statistic
from estimators.data.log import Log
from estimators.data.metrics import Metric
from estimators.data.policy import Policy
from estimators.diagnostics.wording import explain
from estimators.errors import naming
from estimators.inference.interval import SEQUENCE, Interval
from estimators.inference.sequence import PLANNED_EPISODES
from estimators.runner import Runner

if TYPE_CHECKING:
    from estimators.analyses.compare.risk import Risk


@dataclass(eq=False)
class Contest:
    """`scored` are the estimators to score against true values."""

    log: Log
    policies: Mapping[str, Policy]
    estimators: Mapping[str, Estimator]
    scored: list[Estimator]
    metrics: list[Metric]
    settings: Settings
    criteria: Criteria
    seed: int
    _whole: Scope = field(init=False)
    _sheets: dict[int, Sheet] = field(default_factory=dict, init=False)

    def run(self, preparing: Runner, resampling: Runner) -> Comparison:
        scoring, reading, valuing = preparing.split(len(self.scored), 10 * self.summed, 1)
        self._read(reading)
        # After the first metric's values, the two kinds of work take turns.
        shares = [1, 1, 2 * (self.log.segment is not None)] * len(self.metrics)
        stages, points = iter(resampling.split(*shares[1:])), self._points(scoring)
        comparison = self._by_first(valuing, next(stages))
        rows = list(comparison.scorecard)
        for place, metric in enumerate(self.metrics):
            if place:
                rows += self._rows(self._whole, metric, next(stages), next(stages))
            rows += self._in_segments(metric, next(stages))
            later = {column for each in self.metrics[place + 1 :] for column in each.columns}
            for scope in (self._whole, *self._segments):
                scope.sheet.keep(later)
        return self._scored(self._concluded(comparison, rows), points)

    # Where the values come from

    @cached
    def _valuation(self) -> Valuation:
        return Valuation(self.log, self.policies, self.estimators, self.settings, self.seed)

    @cached
    def summed(self) -> bool:
        return summing.suits(self._valuation) and not (self.criteria.by_risk or self.scored)

    @property
    def _episodes(self) -> int:
        return self._valuation.n_trajectories

    def _read(self, runner: Runner) -> None:
        """Sums are taken before anything is valued."""
        whole: Sheet = self._valuation
        if self.summed:
            whole, self._sheets = summing.Summing(self._valuation, self.criteria.baseline).sheets(
                runner
            )
        self._whole = Scope(whole, None)

    @cached
    def _segments(self) -> list[Scope]:
        """Once the whole log has been valued, since they take what was fitted on it."""
        if (segment := self.log.segment) is None:
            return []
        sheets, labels = self._sheets, segment.labels.tolist()
        if not self.summed:
            members = by_code(segment.codes, np.arange(len(segment)))
            sheets = {code: self._valuation.segment(each) for code, each in members.items()}
        return [Scope(sheet, labels[code]) for code, sheet in sheets.items()]

    def _standing(self, scope: Scope, metric: Metric, runner: Runner) -> Standing:
        settings = self.settings if metric.columns == [0] else without_ranges(self.settings)
        if settings.ci == SEQUENCE:  # A segment is as far into the plan as the whole log is.
            planned, share = (
                settings.planned_episodes or PLANNED_EPISODES,
                scope.sheet.n_trajectories / self._episodes,
            )
            settings = replace(settings, planned_episodes=planned * share)
        return Standing.of(scope, metric, self.criteria.baseline, settings, runner)

    # The scorecard

    def _rows(
        self, scope: Scope, metric: Metric, valuing: Runner, inferring: Runner
    ) -> list[ScoreRow]:
        standing = self._standing(scope, metric, valuing)
        share = 1 if scope.segment is None else 1 / (len(self._segments) * len(self.metrics))
        intervals = standing.infer(share, [], self.seed, inferring)
        return self._score_rows([Contender(standing, name, intervals) for name in self.policies])

    def _in_segments(self, metric: Metric, runner: Runner) -> list[ScoreRow]:
        stages = zip(
            self._segments,
            runner.split(*(x.sheet.n_trajectories for x in self._segments)),
            strict=True,
        )
        return [row for x, stage in stages for row in self._rows(x, metric, *stage.split(1, 1))]

    def _score_rows(self, contenders: Sequence[Contender]) -> list[ScoreRow]:
        return [each.score_row(self.criteria.target_lift, self._episodes) for each in contenders]

    def _concluded(self, comparison: Comparison, rows: list[ScoreRow]) -> Comparison:
        baseline, sign = self.criteria.baseline, self.metrics[0].sign
        risk = comparison.behavior_risk if baseline is None else comparison[baseline].risk
        places = {row.policy: place for place, row in enumerate(comparison.policies)}
        codes = [code for row in rows for code in row.reasons]
        comparison = replace(
            comparison,
            recommended=recommended(comparison.policies, rows, risk, sign),
            scorecard=sorted(rows, key=lambda row: (row.segment is not None, places[row.policy])),
            segment_tests=segment_tests(rows, self.settings, self._episodes),
            explanations=explain(codes, self.log.design),
        )
        lead = leading(comparison)
        return replace(comparison, headline=headline(comparison, lead), leading=lead.policy)

    # The ranking

    def _by_first(self, valuing: Runner, inferring: Runner) -> Comparison:
        """All that the first metric says of the whole log."""
        metric, criteria, settings = self.metrics[0], self.criteria, self.settings
        valuing, logging = valuing.split(3, criteria.baseline is not None)
        standing = self._standing(self._whole, metric, valuing)
        logged = standing.base
        if criteria.baseline is not None:
            logged = logged_worth(self._whole.sheet, metric, logging)
        risks = self._risks()
        tails = [risk.statistic for risk in risks if risk and risk.statistic]
        intervals = standing.infer(1, [logged.value, *tails], self.seed, inferring)
        contenders = [
            Contender(standing, name, intervals, risk.estimate(intervals) if risk else None)
            for name, risk in zip(self.policies, risks, strict=True)
        ]
        confounded = settings.fit.pscore or settings.confounding > 1
        rows = [
            replace(
                each.ranked_row(confounded),
                probability_best=finite(share),
                true_value=(criteria.true_values or {}).get(each.name),
            )
            for each, share in zip(contenders, self._wins(standing, risks, intervals), strict=True)
        ]
        return Comparison(
            **sizes(self.log),
            random_state=self.seed,
            estimator=min(self.estimators.values(), key=lambda row: (row.marginal, row.model)).name,
            horizon=horizon_of(self.log, settings),
            rank_by=criteria.rank_by,
            baseline=criteria.baseline,
            behavior_value=finite(logged.value.value),
            behavior_lower=intervals[logged.value].lower,
            behavior_upper=intervals[logged.value].upper,
            behavior_risk=risks[0].logged if risks[0] else None,
            recommended=None,
            policies=ranked(rows, criteria.rank_by, metric.sign),
            metrics=[
                MetricRow(x.name, x.direction, x.per is not None, x.max_harm) for x in self.metrics
            ],
            scorecard=self._score_rows(contenders),
            segment_tests=[],
            explanations=[],
            fitted=[
                PolicyFit(policy=name, **vars(fit))
                for name, each in self._valuation.prepared.get(0, {}).items()
                for fit in each.policy.fits
            ],
        )

    def _risks(self) -> Sequence["Risk | None"]:
        if not self.criteria.by_risk:
            return [None] * len(self.policies)
        # This loads SciPy, which a ranking by value need not wait for.
        from estimators.analyses.compare.risk import Risk

        evidences = [each.evidence for each in self._valuation.prepared[0].values()]
        return Risk.of(evidences, self.settings, self.criteria)

    def _wins(
        self,
        standing: Standing,
        risks: Sequence["Risk | None"],
        intervals: Mapping[Statistic, Interval],
    ) -> Floats:
        """Each policy's share of the draws in which it leads; NaN with no draws."""
        width = self.settings.n_resamples if self.settings.resamples else 1
        draws = np.full((len(self.policies), width), np.nan)
        for row, name, risk in zip(draws, self.policies, risks, strict=True):
            statistic = risk.statistic if risk else standing.gains.get(name)
            if statistic and (replicates := intervals[statistic].replicates) is not None:
                row[:] = (replicates + statistic.offset) * (1 if risk else standing.metric.sign)
        if standing.baseline is not None and not self.criteria.by_risk:
            draws[list(self.policies).index(standing.baseline), ~np.isnan(draws).all(axis=0)] = 0
        return probability_best(draws, standing.base.rounding)

    # The estimators' scores

    def _points(self, runner: Runner) -> Floats:
        """A row for each policy, and a column for each scored estimator."""
        log, points = self.log, []
        shared: dict[Any, Any] = {}
        stages = runner.split(*[1] * len(self.policies)) if self.scored else []
        for (name, policy), stage in zip(self.policies.items(), stages, strict=False):
            with naming(name):
                policy = replace(policy, log=log)  # One fit of the logging policy serves them all.
                made = prepare(policy, self.scored, self.settings, self.seed, stage, shared)
            log = made.policy.log
            points.append([value.value for value in made.values])
        return np.array(points)

    def _scored(self, comparison: Comparison, points: Floats) -> Comparison:
        sign = self.metrics[0].sign
        truth = self.criteria.truth(self.policies, comparison.behavior_value or 0.0, sign)
        if truth is None:
            return comparison
        pairs = list(zip(self.scored, sign * points.T, strict=True))
        return replace(
            comparison,
            safety_threshold=sign * truth.safety_threshold,
            estimator_scores=[score_estimator(row.name, values, truth) for row, values in pairs],
            top_k=[top for row, values in pairs for top in top_k(row.name, values, truth)],
        )
