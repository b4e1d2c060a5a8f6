"""One policy's CDF by each estimator: its statistics, and the findings that bear on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from estimators.analyses.distribution.results import ModelKind
from estimators.analyses.estimate import Estimate, make_estimate
from estimators.analyses.settings import Settings
from estimators.caching import cached
from estimators.core.catalogue import CATALOGUE, CDF_ESTIMATORS, Estimator
from estimators.core.cdf.curve import Curve, Masses, place
from estimators.core.cdf.functionals import Functionals, Lacking, functionals
from estimators.core.cdf.models import Model, point_masses
from estimators.core.cdf.sample import Sample, logged_risk
from estimators.core.cdf.support import Support
from estimators.core.formula import PolicyValue
from estimators.core.statistic import Statistic
from estimators.cost import Cost, cost, resampling_cost
from estimators.data.design import Design
from estimators.data.nuisances import FitReport
from estimators.data.policy import Policy
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.outcomes import outcome_findings
from estimators.diagnostics.rules import COLLAPSED_SIZE, LOW_SIZE, Findings, judge
from estimators.fields import VALUES
from estimators.inference.exposure import unseen_reaches
from estimators.inference.interval import Interval, Method
from estimators.inference.lacking import missing_share
from estimators.nuisance.return_model import fit_model
from estimators.runner import Runner


def model_kind(policy: Policy, supplied: Model | None) -> ModelKind | None:
    """The best H that there is: a model of the distribution beats a point mass at its mean."""
    if supplied is not None:
        return "supplied"
    if policy.log.state is not None or policy.log.state_features is not None:
        return "fitted"
    return "point_mass" if policy.nuisances.has(VALUES) else None


@dataclass(eq=False)
class Estimation:
    """Each part is made once, when an estimator first needs it.

    One that `mirrors` another is of the negated return, but reports risks in the return's own sign.
    """

    evidence: Evidence
    support: Support
    settings: Settings
    levels: Sequence[float]
    supplied: Model | None = None
    seed: int = 0
    runner: Runner = field(default_factory=Runner)
    mirrors: "Estimation | None" = None
    fits: list[FitReport] = field(default_factory=list, init=False)
    _curves: dict[Estimator, Curve] = field(default_factory=dict, init=False)

    @property
    def policy(self) -> Policy:
        return self.evidence.evaluator.policy

    @property
    def design(self) -> Design:
        return self.policy.log.design

    def worst_first(self) -> "Estimation":
        """Where lower is better, that of the negated return: its lower tail is this one's upper."""
        if self.settings.direction == "higher":
            return self
        return replace(self, support=self.support.mirrored, mirrors=self)

    @cached
    def kind(self) -> ModelKind | None:
        return model_kind(self.policy, self.supplied)

    @cached
    def sample(self) -> Sample:
        return Sample(self.support, self.evidence.evaluator.weights("trajectory"))

    @property
    def size(self) -> float:
        return self.sample.weights.by_unit.least_size

    # The curves

    @cached
    def _modelled(self) -> Masses | None:
        if self.mirrors:
            return self.mirrors._modelled and self.mirrors._modelled.mirrored
        model = point_masses(self.policy) if self.kind == "point_mass" else self.supplied
        if self.kind == "fitted" and self.size > 0:
            logs = self.design.episodes.sum(self.policy.log_ratio)
            logs = logs + np.log(self.design.weight) if self.design.weighted else logs
            options = self.settings.fit, self.seed, self.runner
            model, report = fit_model(self.policy, self.support, logs, *options)
            self.fits.append(report)
        return None if model is None else place(self.support, model, self.sample.weights)

    def curve(self, row: Estimator) -> Curve:
        if row not in self._curves:
            masses = self._modelled if row.model else None
            weighted = bool(row.weight) or masses is None
            levels = np.array([*self.levels, 0.25, 0.75], dtype=np.float64)
            self._curves[row] = Curve(self.sample, masses, weighted, row.normalised, levels)
        return self._curves[row]

    def varying(self, row: Estimator) -> Curve:
        """The curve whose resamples give this estimator's intervals.

        Resampling a fitted model's first states would leave out the error of fitting. That error is
        what the doubly robust correction measures, so the corrected curve gives the spread. `auto`
        allows for a supplied model's error in the same way.
        """
        corrected = self.kind == "fitted" or (self.settings.ci == "auto" and self.size > 0)
        return self.curve(CDF_ESTIMATORS["cdf_sntdr"] if row.weight is None and corrected else row)

    def is_weighted(self, row: Estimator) -> bool:
        return self.varying(row).weighted

    def can_resample(self, row: Estimator) -> bool:
        usable = self.size > 0 or not self.is_weighted(row)
        return usable and not (self.curve(row).obstacle or self.varying(row).obstacle)

    def functionals(self, row: Estimator) -> Functionals | None:
        """None where F is undefined."""
        if (curve := self.curve(row)).obstacle:
            return None
        if not self.is_weighted(row):
            return functionals(curve, curve, self.design.effective_n, 0.0, Lacking())
        return functionals(curve, self.varying(row), self.size, self._extreme, self._lacking)

    @cached
    def _extreme(self) -> float:
        """The largest part of the variance that one unit holds. Only its interval needs that."""
        unasked = self.mirrors or self.settings.ci is None
        return 0.0 if unasked else float(self.sample.variance_parts().max())

    @cached
    def _lacking(self) -> Lacking:
        if self.mirrors:
            return self.mirrors._lacking.mirrored
        if self.settings.ci != "auto" or self.size == 0:
            return Lacking()
        mean = self.weighted_mean
        return Lacking(
            float(missing_share(mean, alone=False)[0].likely), *unseen_reaches(mean, self.settings)
        )

    @property
    def weighted_mean(self) -> PolicyValue:
        """The mean of `cdf_sntis`, which is a policy's value like any other."""
        return self.evidence.evaluator.named(CATALOGUE["sntis"])

    # The findings

    def findings(self, row: Estimator) -> list[Findings]:
        """Those on the whole of F."""
        curve = self.curve(row)
        found = [*self.of_weights] if self.is_weighted(row) else []
        found += [self._of_model(curve)] if row.weight is None and self.kind != "fitted" else []
        if curve.obstacle:
            return [*found, {"overflow": curve.obstacle == "overflow"}]
        found += [self._of_correction(row)] if row.weight and row.model else []
        return [*found, {"cdf_outside_unit_range": curve.overshoot}]

    def _of_correction(self, row: Estimator) -> Findings:
        """Right weights correct any model that has not seen the outcome, so the means agree."""
        plain = self.weighted_mean
        if self.size < LOW_SIZE or not row.normalised or not plain.std_error > 0:
            return {}
        gap = (self.mirrors or self).curve(row).point.table[0, 0] - plain.value
        # Their difference is seldom noisier than two independent estimates' would be.
        return {"disagreement_z": abs(gap) / (2**0.5 * plain.std_error + self.evidence.rounding)}

    @cached
    def of_weights(self) -> list[Findings]:
        overlap = self.evidence.overlap(self.sample.weights.by_unit)
        return [*self.evidence.findings(self.weighted_mean), overlap.size_findings]

    def _of_model(self, curve: Curve) -> Findings:
        """A supplied model stands alone, so the weights can only say that it is wrong."""
        found = {"units": self.design.n, "model_bias_bound_z": np.inf}
        if judge(*self.of_weights).reliability != "unreliable":
            gap = np.abs(self.curve(CDF_ESTIMATORS["cdf_sntdr"]).raw - curve.raw).max()
            found["cdf_gap_times_root_size"] = gap * np.sqrt(self.size)
        return found

    @cached
    def of_variance(self) -> Findings:
        """Squares have a heavier tail than returns, so they can be too rare where those are not."""
        if self.size < COLLAPSED_SIZE or len(self.support.values) < 3:
            return {}
        found = outcome_findings(self.sample.variance_parts(centred=True))
        return found if "skewness" in found else {}

    def risks(
        self, row: Estimator, of: Functionals, intervals: Mapping[Statistic, Interval]
    ) -> list[tuple[Estimate, Estimate]]:
        """The quantile and the CVaR at each level."""
        found, levels = judge(*self.findings(row)), np.array(self.levels)
        tails = of.distance.size * np.minimum(levels, 1 - levels)
        if self.is_weighted(row):
            quantiles = np.array([each.value for each in of.quantiles])
            tails = np.minimum(tails, self.sample.tail_sizes(quantiles))

        def made(statistic: Statistic, quantity: str, tail: float) -> Estimate:
            interval, judged = (
                intervals.get(statistic, Interval()),
                judge(found, {"tail_size": tail}),
            )
            estimate = make_estimate(
                statistic, interval, [judged], self.settings, row.name, quantity=quantity
            )
            return -estimate if self.mirrors else estimate

        return [
            (made(quantile, "quantile", tail), made(cvar, "cvar", tail))
            for quantile, cvar, tail in zip(of.quantiles, of.cvars, tails.tolist(), strict=True)
        ]

    @property
    def logged_risk(self) -> tuple[list[float], list[float]]:
        """The logging policy's quantiles and CVaRs."""
        found = logged_risk(self.support, self.design, np.array(self.levels, dtype=np.float64))
        quantiles, cvars = (np.multiply(found, -1 if self.mirrors else 1) + 0.0).tolist()
        return quantiles, cvars


def curve_cost(design: Design, method: Method, n_levels: int, n_statistics: int) -> Cost:
    """Of one curve, without its model."""
    n = design.episodes.n
    preparing = cost(calls=10 + 4 * n_levels, sorted=2 * n)
    if not method.resamples:
        return preparing
    return preparing + resampling_cost(
        method.n_resamples,
        n_statistics,
        counts=5 * n if not design.clustered else 2 * design.n + min(n, 400 * design.n),
        cells=min(n, 400) + 10 * n_levels,
    )
