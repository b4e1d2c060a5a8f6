"""One policy's CDF by each estimator: its statistics, and the findings that bear on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from estimators.analyses.distribution.results import ModelKind
from estimators.analyses.estimate import Estimate, make_estimate
from estimators.analyses.settings import Settings
from estimators.arrays import Floats, Ints, relative
from estimators.caching import cached
from estimators.core.catalogue import CATALOGUE, CDF_ESTIMATORS, Estimator
from estimators.core.cdf.curve import Curve, Masses, place
from estimators.core.cdf.functionals import Functionals, Lacking, functionals
from estimators.core.cdf.models import Model, point_masses
from estimators.core.cdf.support import Support
from estimators.core.formula import Evaluator, PolicyValue
from estimators.core.pooling import EpisodeWeights
from estimators.core.statistic import Statistic
from estimators.cost import Cost, cost, resampling_cost
from estimators.data.design import Design
from estimators.data.metrics import mirrored
from estimators.data.nuisances import FitReport
from estimators.data.policy import Policy
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.outcomes import outcome_findings
from estimators.diagnostics.rules import COLLAPSED_SIZE, Findings, judge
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
    """Each part is made once, when an estimator first needs it."""

    evidence: Evidence
    support: Support
    settings: Settings
    levels: Sequence[float]
    supplied: Model | None = None
    seed: int = 0
    runner: Runner = field(default_factory=Runner)
    fits: list[FitReport] = field(default_factory=list)
    _curves: dict[Estimator, Curve] = field(default_factory=dict)

    @property
    def policy(self) -> Policy:
        return self.evidence.evaluator.policy

    @property
    def design(self) -> Design:
        return self.policy.log.design

    def mirrored(self) -> "Estimation":
        """Of the negated return, whose lower tail is this one's upper."""
        policy, settings, model = mirrored(self.policy), self.settings.mirrored, self.supplied
        if model is not None and model.values is not None:
            model = replace(model, values=-model.values)
        evidence = Evidence(Evaluator(policy, settings.gamma, self.evidence.evaluator))
        support = Support.of_log(policy.log, settings.gamma)
        return Estimation(evidence, support, settings, self.levels, model, self.seed)

    @cached
    def kind(self) -> ModelKind | None:
        return model_kind(self.policy, self.supplied)

    @cached
    def _weights(self) -> EpisodeWeights:
        return self.evidence.evaluator.weights("trajectory")

    @property
    def size(self) -> float:
        return self._weights.by_unit.least_size

    @cached
    def _log_weights(self) -> Floats:
        """log s W, of each episode."""
        logs = self.design.episodes.sum(self.policy.log_ratio)
        return logs + np.log(self.design.weight) if self.design.weighted else logs

    # The curves

    @cached
    def _plain(self) -> tuple[Floats, Masses]:
        return place(self.support, None, self._weights)

    @cached
    def _modelled(self) -> tuple[Floats, Masses]:
        model = self.supplied
        if self.kind == "point_mass":
            model = point_masses(self.policy)
        elif self.kind == "fitted" and self.size > 0:
            model, report = fit_model(
                self.policy,
                self.support,
                self._log_weights,
                self.settings.fit,
                self.seed,
                self.runner,
            )
            self.fits.append(report)
        return place(self.support, model, self._weights)

    def curve(self, row: Estimator) -> Curve:
        if row not in self._curves:
            values, masses = self._modelled if row.model else self._plain
            logs = None
            if row.weight or masses.model is None:
                logs = np.concatenate([block[0] for block in self._weights.by_unit.logs])
            levels = np.array([*self.levels, 0.25, 0.75], dtype=np.float64)
            self._curves[row] = Curve(self.design, values, masses, logs, row.normalised, levels)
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
        return self.varying(row).log_weights is not None

    def can_resample(self, row: Estimator) -> bool:
        usable = self.size > 0 or not self.is_weighted(row)
        return usable and not (self.curve(row).obstacle or self.varying(row).obstacle)

    def functionals(self, row: Estimator) -> Functionals | None:
        """None where F is undefined."""
        if (curve := self.curve(row)).obstacle:
            return None
        if not self.is_weighted(row):
            return functionals(curve, curve, self.design.effective_n, 0.0, Lacking())
        return functionals(
            curve, self.varying(row), self.size, float(self._squares.max()), self._lacking
        )

    @cached
    def _lacking(self) -> Lacking:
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
        found = [*self._of_weights] if self.is_weighted(row) else []
        found += [self._of_model(curve)] if row.weight is None and self.kind != "fitted" else []
        if curve.obstacle:
            return [*found, {"overflow": curve.obstacle == "overflow"}]
        return [*found, {"cdf_outside_unit_range": max(curve.raw.max() - 1, -curve.raw.min())}]

    @cached
    def _of_weights(self) -> list[Findings]:
        overlap = self.evidence.overlap(self._weights.by_unit)
        return [*self.evidence.findings(self.weighted_mean), overlap.size_findings]

    def _of_model(self, curve: Curve) -> Findings:
        """A supplied model stands alone, so the weights can only say that it is wrong."""
        found = {"units": self.design.n, "model_bias_bound_z": np.inf}
        if judge(*self._of_weights).reliability != "unreliable":
            gap = np.abs(self.curve(CDF_ESTIMATORS["cdf_sntdr"]).raw - curve.raw).max()
            found["cdf_gap_times_root_size"] = gap * np.sqrt(self.size)
        return found

    @cached
    def of_variance(self) -> Findings:
        """Squares have a heavier tail than returns, so they can be too rare where those are not."""
        if self.size < COLLAPSED_SIZE or len(self.support.values) < 3:
            return {}
        found = outcome_findings(self._squares - self._by_unit(self._shares) * self._squares.sum())
        return found if "skewness" in found else {}

    def risks(
        self, row: Estimator, of: Functionals, intervals: Mapping[Statistic, Interval]
    ) -> list[tuple[Estimate, Estimate]]:
        """The quantile and the CVaR at each level."""
        found, levels = judge(*self.findings(row)), np.array(self.levels)
        tails = of.distance.size * np.minimum(levels, 1 - levels)
        if self.is_weighted(row):
            tails = np.minimum(tails, self._tail_sizes(np.array([q.value for q in of.quantiles])))

        def made(statistic: Statistic, quantity: str, tail: float) -> Estimate:
            interval, judged = (
                intervals.get(statistic, Interval()),
                judge(found, {"tail_size": tail}),
            )
            return make_estimate(
                statistic, interval, [judged], self.settings, row.name, quantity=quantity
            )

        return [
            (made(quantile, "quantile", tail), made(cvar, "cvar", tail))
            for quantile, cvar, tail in zip(of.quantiles, of.cvars, tails.tolist(), strict=True)
        ]

    def _tail_sizes(self, quantiles: Floats) -> Floats:
        """The effective units on the thinner side of each quantile, those at it included.

        A tail may rest on a few heavy units although the weights look healthy as a whole.
        """
        values = self.support.values
        stops, starts = values.searchsorted(quantiles, side="right"), values.searchsorted(quantiles)
        if self.design.clustered:
            places = self.support.places
            sides = (
                side
                for a, b in zip(stops, starts, strict=True)
                for side in (places < a, places >= b)
            )
            parts = (self._by_unit(self._shares * side) for side in sides)
            sums, squares = np.array([(p.sum(), p @ p) for p in parts]).reshape(-1, 2, 2).T
        else:
            sums, squares = self._on_each_side(stops, starts)
        sizes = np.divide(sums**2, squares, out=np.zeros_like(sums), where=squares > 0)
        return np.asarray(sizes.min(axis=0))

    def _on_each_side(self, stops: Ints, starts: Ints) -> Floats:
        """Σ W and Σ W², below each of these places among the returns, and from each on."""
        edges = np.unique([0, *stops, *starts, len(self.support.values)])
        bands = np.repeat(np.arange(len(edges) - 1, dtype=np.int16), np.diff(edges))
        band, shares = bands.take(self.support.places).astype(np.intp) + 1, self._shares
        running = np.cumsum([np.bincount(band, x) for x in (shares, shares**2)], axis=1)
        below, above = (running[:, edges.searchsorted(at)] for at in (stops, starts))
        return np.stack([below, running[:, -1:] - above], 1)

    @cached
    def _shares(self) -> Floats:
        weights = relative(self._log_weights)
        return weights / max(float(weights.sum()), 1)

    def _by_unit(self, shares: Floats) -> Floats:
        """The sums of numbers that already hold the sample weights, in any order of the units."""
        return self.design.total(shares / self.design.weight) if self.design.clustered else shares

    @cached
    def _squares(self) -> Floats:
        """Each unit's part of the variance."""
        returns = self.support.values.take(self.support.places)
        returns -= returns[self._shares.argmax()]  # So that equal returns leave exactly 0.
        returns -= self._shares @ returns
        returns *= returns
        returns *= self._shares
        return self._by_unit(returns)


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
