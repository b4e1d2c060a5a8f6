"""What the estimators of one request share: returns, weights, the model, and their verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from estimators.analyses.distribution.catalogue import CDF_ESTIMATORS, CdfEstimator
from estimators.analyses.distribution.curve import Curve, Masses, place, relative
from estimators.analyses.distribution.fitted import fit_model
from estimators.analyses.distribution.models import Model, point_masses
from estimators.analyses.distribution.results import Distribution, ModelKind
from estimators.analyses.distribution.summary import summarise
from estimators.analyses.distribution.support import Support
from estimators.analyses.distribution.uncertainty import Uncertainty
from estimators.analyses.settings import Settings
from estimators.arrays import Floats
from estimators.caching import cached
from estimators.core.weights import Weights, make_weights
from estimators.data.log import Log
from estimators.diagnostics import LEVELS, judge_weights, verdict
from estimators.diagnostics.outcomes import outcome_reasons
from estimators.diagnostics.overlap import COLLAPSED_SIZE
from estimators.nuisance import FitReport
from estimators.runner import Runner, map_chunks

# How far F may leave [0, 1], before it is made valid, without losing its meaning.
_EXCESS = 0.5
# An interval's end is steady once about this many resamples lie beyond it.
_RESAMPLES_BEYOND = 5


def model_kind(log: Log, supplied: Model | None) -> ModelKind | None:
    """The best H that there is: a model of the distribution beats a point mass at its mean."""
    if supplied is not None:
        return "supplied"
    if log.state is not None or log.state_features is not None:
        return "fitted"
    return None if log.state_value_prediction is None else "point_mass"


@dataclass(eq=False)
class Estimation:
    """Each part is made once, when an estimator first needs it."""

    log: Log
    settings: Settings
    levels: Sequence[float]
    supplied: Model | None
    seed: int
    runner: Runner
    fits: list[FitReport] = field(default_factory=list)
    _curves: dict[CdfEstimator, Curve] = field(default_factory=dict)

    @cached
    def kind(self) -> ModelKind | None:
        return model_kind(self.log, self.supplied)

    @cached
    def support(self) -> Support:
        return Support.of_log(self.log, self.settings.gamma)

    @cached
    def weights(self) -> Weights:
        return make_weights(self.log, "trajectory")

    @cached
    def log_weights(self) -> Floats:
        return self.log.episodes.collect([block[0] for block in self.weights.logs])

    @property
    def size(self) -> float:
        return float(self.weights.effective_sample_size[0])

    @cached
    def _plain(self) -> tuple[Floats, Masses]:
        return place(self.support, None)

    @cached
    def _modelled(self) -> tuple[Floats, Masses]:
        model = self.supplied
        if self.kind == "point_mass":
            model = point_masses(self.log)
        elif self.kind == "fitted" and self.size > 0:
            model, report = fit_model(
                self.log, self.support, self.log_weights, self.settings.fit, self.seed, self.runner
            )
            self.fits.append(report)
        return place(self.support, model)

    def curve(self, row: CdfEstimator) -> Curve:
        if row not in self._curves:
            values, masses = self._modelled if row.model else self._plain
            log_weights = self.log_weights if row.weighted or masses.model is None else None
            levels = np.array([*self.levels, 0.25, 0.75], dtype=np.float64)
            self._curves[row] = Curve(values, masses, log_weights, row.normalised, levels)
        return self._curves[row]

    def _varying(self, row: CdfEstimator) -> Curve:
        """The curve whose resamples give this estimator's intervals.

        Resampling a fitted model's first states would leave out the error of fitting. That error is
        what the doubly robust correction measures, so the corrected curve gives the spread.
        """
        fitted = not row.weighted and self.kind == "fitted"
        return self.curve(CDF_ESTIMATORS["cdf_sntdr"] if fitted else row)

    def estimate(self, rows: Sequence[CdfEstimator]) -> None:
        """Work out the point estimates side by side, with the costly models on different cores."""
        curves = [self.curve(row) for row in sorted(rows, key=lambda row: row.normalised)]
        map_chunks(lambda curve: curve.obstacle or curve.point, curves)

    def resampled(self, rows: Sequence[CdfEstimator]) -> list[Curve]:
        """The distinct curves to resample, ready for several threads to read."""
        if self.settings.ci is None or self.log.episodes.n < 2:
            return []
        curves = dict.fromkeys(map(self._varying, rows))
        usable = [curve for curve in curves if self.size > 0 or curve.log_weights is None]
        return [curve.prepared() for curve in usable if not curve.obstacle]

    def answer(
        self, row: CdfEstimator, draws: Mapping[Curve, Floats], most_rows: int
    ) -> Distribution:
        curve, varying = self.curve(row), self._varying(row)
        weighted = varying.log_weights is not None
        size, spread = self.size if weighted else self.log.episodes.n, None
        reasons = [*self._weight_reasons] if weighted else self._model_reasons(curve)
        reasons += ["too_few_episodes"] * (self.log.episodes.n < 2)
        if varying in draws:
            extreme = float(self._squares.max()) if weighted else 0.0
            spread = Uncertainty(varying, draws[varying], size, self.settings.alpha, extreme)
            reasons += ["empty_resamples"] * (spread.n_empty > 0)
            few = spread.n_defined * spread.alpha / 2 < _RESAMPLES_BEYOND
            reasons += ["few_resamples"] * few
            spread = spread if spread.n_defined > 1 else None
        if curve.obstacle:
            reasons.append(curve.obstacle)
        elif max(curve.raw.max() - 1, -curve.raw.min()) > _EXCESS:
            reasons.append("impossible_value")
        blank = Distribution(
            estimator=row.name,
            model=self.kind if row.model else None,
            effective_sample_size=self.size if weighted else None,
            **vars(verdict(reasons)),
        )
        if curve.obstacle:
            return blank
        tails = size * np.minimum(curve.levels, 1 - curve.levels)
        if weighted:
            tails = np.minimum(tails, self._tail_sizes(curve.point.quantile[0]))
        answer = summarise(blank, curve, spread, tails, most_rows)
        if weighted:  # Only now: the rows of `risk` are no worse for a rough variance.
            answer = replace(answer, **vars(verdict([*reasons, *self._variance_reasons])))
        return answer

    @cached
    def _running_weights(self) -> Floats:
        """Σ W and Σ W² below each return, and then in all."""
        places, weights = self.support.places + 1, self._shares
        return np.cumsum([np.bincount(places, weights), np.bincount(places, weights**2)], axis=1)

    def _tail_sizes(self, quantiles: Floats) -> Floats:
        """The effective episodes on the thinner side of each quantile, those at it included.

        A tail may rest on a few heavy episodes although the weights look healthy as a whole.
        """
        running, values = self._running_weights, self.support.values
        below = running[:, values.searchsorted(quantiles, side="right")]
        above = running[:, -1:] - running[:, values.searchsorted(quantiles)]
        sums, squares = np.stack([below, above], axis=1)
        sizes = np.divide(sums**2, squares, out=np.zeros_like(sums), where=squares > 0)
        return np.asarray(sizes.min(axis=0))

    @cached
    def _shares(self) -> Floats:
        weights = relative(self.log_weights)
        return weights / max(float(weights.sum()), 1)

    @cached
    def _residuals(self) -> Floats:
        """Each episode's return, less the weighted mean."""
        returns = self.support.values[self.support.places]
        returns -= returns[self._shares.argmax()]  # So that equal returns leave exactly 0.
        return returns - self._shares @ returns

    @cached
    def _squares(self) -> Floats:
        """Each episode's part of the variance."""
        return self._shares * self._residuals**2

    @cached
    def _weight_reasons(self) -> list[str]:
        influence = self._shares * self._residuals
        judged = judge_weights(self.log_weights, influence=influence, log=self.log)
        seen = self.support.places[self._shares > 0]
        return judged.reasons + ["no_variation"] * bool(len(seen) > 1 and np.ptp(seen) == 0)

    @cached
    def _variance_reasons(self) -> list[str]:
        """Squares have a heavier tail than returns, so they can be too rare where those are not."""
        if self.size < COLLAPSED_SIZE or len(self.support.values) < 3:
            return []
        influence = self._squares - self._shares * self._squares.sum()
        return [code for code in outcome_reasons(influence) if code == "rare_outcomes"]

    def _model_reasons(self, curve: Curve) -> list[str]:
        """A supplied model stands alone, so the weights can only say that it is wrong."""
        if self.size > 0 and verdict(self._weight_reasons).reliability != "unreliable":
            corrected = self.curve(CDF_ESTIMATORS["cdf_sntdr"])
            # Hoeffding's bound at one return, for a chance of about one in a million.
            if np.abs(corrected.raw - curve.raw).max() > np.sqrt(7 / self.size):
                return ["contradicted_model"]
        return ["unconfirmed_model"]

    def recommend(self, answers: Sequence[Distribution]) -> str | None:
        """Of the most reliable answers, the one whose kind of estimator tends to err least."""
        order = ["cdf_sntdr", "cdf_sntis", "cdf_tdr", "cdf_tis", "cdf_dm"]
        if self.kind == "point_mass":  # Its steps add more noise to F than they take away.
            order = ["cdf_sntis", "cdf_sntdr", "cdf_tis", "cdf_tdr"]
        ranks = [
            (LEVELS.index(row.reliability), order.index(row.estimator))
            for row in answers
            if row.cdf
        ]
        return order[min(ranks)[1]] if ranks else None
