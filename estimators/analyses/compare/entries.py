"""Each policy, scored and ready to be resampled beside the logging policy."""

from dataclasses import dataclass, replace

import numpy as np

from estimators.analyses.compare.candidates import Candidate
from estimators.analyses.compare.witness import find_witness, needs_witness
from estimators.analyses.scoring import Scored, ScoredPolicy, score_policy
from estimators.analyses.settings import Settings
from estimators.arrays import Floats
from estimators.caching import cached
from estimators.core.catalogue import CATALOGUE, Estimator
from estimators.core.scores import Score, magnitude
from estimators.data.log import Log
from estimators.diagnostics import judge
from estimators.inference.base import Interval
from estimators.runner import Runner

# Probabilities rounded to three decimals leave ratios about this far from 1.
_ROUNDED_RATIO = 0.01


@dataclass(frozen=True, eq=False)
class Entry:
    policy: ScoredPolicy
    settings: Settings

    @property
    def row(self) -> Scored:
        return self.policy.rows[0]

    @property
    def log(self) -> Log:
        return self.policy.evaluator.log

    @cached
    def witness(self) -> Scored | None:
        needed = needs_witness(self.row.estimator)
        return find_witness(self.policy, self.settings) if needed else None

    @cached
    def paired(self) -> Score:
        """The policy's value, with the spread of its witness and the gap to it as the offset."""
        if self.witness is None:
            return self.row.score
        score = self.witness.score
        return replace(score, offset=self.row.score.value - score.centre)

    @property
    def outcomes(self) -> Floats:
        """Each episode's return or, with a model, its discounted residuals: what the paired score's
        weights average, less that average.
        """
        evaluator = self.policy.evaluator
        if not (self.witness or self.row).estimator.model:
            return evaluator.returns - self.paired.centre
        discounts = evaluator.gamma ** np.arange(self.log.episodes.horizon)
        sums: Floats = np.concatenate(
            [discounts[: len(block)] @ block for block in evaluator.residuals]
        )
        return sums - (self.paired.centre - evaluator.baseline.value)

    @cached
    def is_logging_policy(self) -> bool:
        """Rounded probabilities can give a plain estimate a tiny gain in every resample."""
        ratios = self.log.log_ratio
        return bool(max(ratios.max(), -ratios.min()) < _ROUNDED_RATIO)

    @cached
    def rounding(self) -> float:
        """A gap between two values that the rounding of sums could make."""
        return 1e-12 * magnitude(self.policy.evaluator.returns)

    def reasons(self, interval: Interval) -> list[str]:
        """The codes against the policy's estimate, and against the witness that checks it."""
        rows, made = [self.row], [interval]
        if self.witness is not None:
            rows, made = [*rows, self.witness], [*made, Interval()]
        verdicts = judge(replace(self.policy, rows=rows), made, self.settings)
        return [code for verdict in verdicts for code in verdict.reasons]


def make_entry(candidate: Candidate, estimator: Estimator, seed: int, runner: Runner) -> Entry:
    policy = score_policy(candidate.log, [estimator], candidate.settings, seed, runner)
    return Entry(policy, candidate.settings)


def logging_entry(log: Log, settings: Settings) -> Entry:
    """The logging policy as a target: every weight is 1, and its value is the mean return."""
    ones = np.ones(log.episodes.n_steps)
    own = Log(log.episodes, log.reward, pscore=ones, evaluation_policy_pscore=ones)
    plain = replace(settings, fit=Settings().fit, kernel=None, bandwidth=None)
    return make_entry(Candidate(own, plain), CATALOGUE["tis"], 0, Runner())
