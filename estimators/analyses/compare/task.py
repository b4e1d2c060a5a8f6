"""A comparison from start to end: check, score, resample, judge and rank."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from estimators.analyses.compare.accuracy import score_estimator, top_k
from estimators.analyses.compare.candidates import Candidate, make_candidates, naming
from estimators.analyses.compare.choice import allowed_for_all, choose_estimator
from estimators.analyses.compare.criteria import Criteria
from estimators.analyses.compare.entries import Entry, logging_entry, make_entry
from estimators.analyses.compare.results import Comparison, PolicyFit
from estimators.analyses.compare.rows import make_row, ranked, recommended
from estimators.analyses.compare.uncertainty import by_bootstrap, by_formula
from estimators.analyses.compare.witness import needs_witness
from estimators.analyses.scoring import score_policy, scoring_seconds
from estimators.analyses.settings import Settings
from estimators.analyses.value import seed_or_drawn
from estimators.arrays import Floats
from estimators.caching import cached
from estimators.core.catalogue import Estimator
from estimators.core.scores import bootstrap_seconds
from estimators.data.log import Log
from estimators.diagnostics import diagnostics_seconds, explain
from estimators.inference.infer import check_interval, formula_seconds
from estimators.runner import Runner, one_blas_thread

if TYPE_CHECKING:
    from estimators.analyses.compare.risk import Risk


@dataclass(frozen=True)
class Task:
    """A comparison that has passed every check. Build one with `make_task`.

    `scored` are the estimators to score against true values.
    """

    candidates: dict[str, Candidate]
    estimator: Estimator
    scored: list[Estimator]
    settings: Settings
    criteria: Criteria

    @property
    def log(self) -> Log:
        return next(iter(self.candidates.values())).log

    @property
    def n_statistics(self) -> int:
        """How many numbers each resample leaves in memory."""
        each = 2 + needs_witness(self.estimator) + self.criteria.by_risk
        return 1 + each * len(self.candidates)

    @cached
    def resampling_seconds(self) -> float:
        if self.settings.ci != "bootstrap":
            return 0.0
        count, episodes = len(self.candidates), self.log.episodes
        normalised = self.estimator.normalised + needs_witness(self.estimator)
        one = bootstrap_seconds(episodes, 1 + count, normalised * count)
        one += count * (2e-7 + self.criteria.by_risk * (6e-9 * episodes.n + 2e-5))
        return one * self.settings.n_bootstrap_samples

    @cached
    def seconds(self) -> float:
        """The predicted time on one core."""
        scoring = self._scoring_seconds([self.estimator]) + self._scoring_seconds(self.scored)
        # A formula is worked twice: for the policy alone, and at its share of α.
        each = diagnostics_seconds(self.log) + 2 * formula_seconds(self.log, 1, self.settings)
        if needs_witness(self.estimator):  # Finding it may take a bisection over k.
            each += diagnostics_seconds(self.log) * self.log.episodes.horizon.bit_length()
        return scoring + each * len(self.candidates) + self.resampling_seconds

    def _scoring_seconds(self, rows: list[Estimator]) -> float:
        each = self.candidates.values() if rows else ()
        return sum(sum(scoring_seconds(c.log, rows, c.settings)) for c in each)

    def run(self, seed: int, runner: Runner) -> Comparison:
        scored = self._scoring_seconds([self.estimator]) / self.seconds
        resampled = min(scored + self.resampling_seconds / self.seconds, 1)
        with one_blas_thread():
            comparison = self._compare(
                seed, runner.stage(0, scored), runner.stage(scored, resampled)
            )
            return self._with_accuracy(comparison, seed, runner.stage(resampled, 1))

    def _compare(self, seed: int, scoring: Runner, resampling: Runner) -> Comparison:
        entries = []
        for name, candidate, stage in self._in_turn(scoring):
            with naming(name):
                entries.append(make_entry(candidate, self.estimator, seed, stage))
        behavior = logging_entry(self.log, self.settings)
        risks = self._risks([*entries, behavior])
        behavior_risk = risks.pop().value if risks else None
        if self.settings.ci == "bootstrap":
            interval, spreads = by_bootstrap(entries, behavior, risks, seed, resampling)
        else:
            interval, spreads = by_formula(entries, behavior, seed, resampling)
        truth = self.criteria.true_values or {}
        rows = [
            make_row(name, entries[i], behavior, spreads[i], risks[i] if risks else None)
            for i, name in enumerate(self.candidates)
        ]
        rows = [replace(row, true_value=truth.get(row.policy)) for row in rows]
        rows = ranked(rows, self.criteria)
        return Comparison(
            n_trajectories=self.log.episodes.n,
            n_steps=self.log.episodes.n_steps,
            random_state=seed,
            estimator=self.estimator.name,
            rank_by=self.criteria.rank_by,
            behavior_value=behavior.row.score.value,
            behavior_lower=interval.lower,
            behavior_upper=interval.upper,
            behavior_risk=behavior_risk,
            recommended=recommended(rows, behavior_risk),
            policies=rows,
            explanations=explain(code for row in rows for code in row.reasons),
            fitted=[
                PolicyFit(policy=name, **vars(fit))
                for name, entry in zip(self.candidates, entries, strict=True)
                for fit in entry.policy.fits
            ],
        )

    def _in_turn(self, runner: Runner) -> list[tuple[str, Candidate, Runner]]:
        """Each policy, with its part of the progress."""
        count = len(self.candidates)
        return [
            (name, candidate, runner.stage(index / count, (index + 1) / count))
            for index, (name, candidate) in enumerate(self.candidates.items())
        ]

    def _risks(self, entries: list[Entry]) -> list["Risk"]:
        if not self.criteria.by_risk:
            return []
        from estimators.analyses.compare.risk import make_risks

        return make_risks([entry.log for entry in entries], self.settings.gamma, self.criteria)

    def _with_accuracy(self, comparison: Comparison, seed: int, runner: Runner) -> Comparison:
        truth = self.criteria.truth(self.candidates, comparison.behavior_value)
        if truth is None:
            return comparison
        pairs = list(zip(self.scored, self._points(seed, runner).T, strict=True))
        return replace(
            comparison,
            safety_threshold=truth.safety_threshold,
            estimator_scores=[score_estimator(row.name, values, truth) for row, values in pairs],
            top_k=[top for row, values in pairs for top in top_k(row.name, values, truth)],
        )

    def _points(self, seed: int, runner: Runner) -> Floats:
        """(policies × scored estimators). Only one policy's weights are in memory at a time."""
        values = []
        for name, candidate, stage in self._in_turn(runner):
            with naming(name):
                rows = score_policy(
                    candidate.log, self.scored, candidate.settings, seed, stage
                ).rows
            values.append([row.score.value for row in rows])
        return np.array(values)


def make_task(
    logs: Mapping[str, Log], estimator: str | None, settings: Settings, criteria: Criteria
) -> Task:
    check_interval(settings)
    candidates = make_candidates(logs, settings)
    criteria.check(candidates, settings)
    chosen, scored = choose_estimator(candidates, estimator), []
    if criteria.true_values is not None:
        others = allowed_for_all(candidates, criteria.scored_estimators, "scored_estimators")
        scored = list(dict.fromkeys([chosen, *others]))
    return Task(candidates, chosen, scored, settings, criteria)


def compare(
    logs: Mapping[str, Log],
    estimator: str | None = None,
    *,
    random_state: int | None = None,
    runner: Runner | None = None,
    **settings: Any,
) -> Comparison:
    """Rank policies, each given as the same log with its own target, and test each against the
    logging policy. `settings` are the fields of `Settings` and `Criteria`.
    """
    asked = {f.name: settings.pop(f.name) for f in fields(Criteria) if f.name in settings}
    task = make_task(logs, estimator, Settings(**settings), Criteria(**asked))
    return task.run(seed_or_drawn(random_state), runner or Runner())
