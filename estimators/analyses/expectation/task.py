"""E_p[f] from draws of q. Each draw is scored and resampled as an episode of one step."""

from dataclasses import dataclass
from math import copysign, exp, log
from sys import float_info
from typing import get_args

import numpy as np

from estimators.analyses.expectation.draws import Draws
from estimators.analyses.expectation.results import Expectations, Method, Quantity
from estimators.analyses.scoring import Scored
from estimators.analyses.settings import Settings
from estimators.analyses.value import seed_or_drawn
from estimators.arrays import Floats, safe_log
from estimators.caching import cached
from estimators.core.catalogue import CATALOGUE
from estimators.core.scores import Mean, Normalised, Score, bootstrap_seconds
from estimators.core.tuning import finite
from estimators.core.weights import Weights
from estimators.data.episodes import Episodes
from estimators.data.log import Log
from estimators.diagnostics import advice, judge_weights, verdict
from estimators.diagnostics.tail import pareto_index
from estimators.errors import DataError
from estimators.inference.base import Interval
from estimators.inference.infer import intervals
from estimators.runner import Runner, one_blas_thread

N_STATISTICS = 3
_FLOAT_RANGE = log(float_info.min), log(float_info.max)


@dataclass(frozen=True, eq=False)
class Task:
    """Scores are in units of the largest weight, so that no scale of the densities is too big."""

    draws: Draws
    settings: Settings

    def __post_init__(self) -> None:
        if self.settings.ci not in (*get_args(Method), None):
            raise DataError("ci", f"must be one of {', '.join(get_args(Method))}")

    @cached
    def episodes(self) -> Episodes:
        return Episodes(np.ones(len(self.draws.value), dtype=np.int64))

    @property
    def resampling_seconds(self) -> float:
        if self.settings.ci != "bootstrap":
            return 0.0
        return bootstrap_seconds(self.episodes, N_STATISTICS, 1) * self.settings.n_bootstrap_samples

    @property
    def seconds(self) -> float:
        """The predicted time on one core."""
        return 1e-3 + 1.5e-7 * self.episodes.n + self.resampling_seconds

    def run(self, seed: int, runner: Runner) -> Expectations:
        value, log_weight, episodes = self.draws.value, self.draws.log_weight, self.episodes
        weights = Weights(episodes, self._blocks(log_weight))
        # A rare event is estimated well by weights that are wild wherever it does not happen.
        bearing = Weights(episodes, self._blocks(np.where(value == 0, -np.inf, log_weight)))
        with one_blas_thread():
            scores = {
                "tis": Score((Mean(episodes, _flat(bearing) * value),), weights),
                "sntis": Score(
                    (Normalised(weights, self._blocks(value), np.ones(1), False),), weights
                ),
                "pdis": Score((Mean(episodes, _flat(weights)),), weights),
            }
            rows = [Scored(CATALOGUE[name], score) for name, score in scores.items()]
            made = intervals(rows, Log(episodes, value), self.settings, seed, runner)
            ordinary, weighted, constant = map(_quantity, rows, made, self._doubts(rows))
        log_constant = _logarithm(constant, float(weights.shift[0]))
        constant = _times_exp(constant, float(weights.shift[0]))
        ordinary = _times_exp(ordinary, float(bearing.shift[0]))
        return Expectations(
            n_samples=episodes.n,
            random_state=seed,
            ordinary=ordinary,
            weighted=weighted,
            normalizing_constant=constant,
            log_normalizing_constant=log_constant,
            effective_sample_size=float(weights.effective_sample_size[0]),
            reliability=weighted.reliability,
            reasons=weighted.reasons,
            explanations=advice.explain(
                [*ordinary.reasons, *weighted.reasons, *constant.reasons], advice.EXPECTATIONS
            ),
        )

    def _blocks(self, column: Floats) -> list[Floats]:
        return [column[None, panel.span] for panel in self.episodes.panels]

    def _doubts(self, rows: list[Scored]) -> list[list[str]]:
        """The ordinary estimate is a mean of w f, so the sizes of those are its weights."""
        log_weight = self.draws.log_weight
        terms = log_weight + safe_log(np.abs(self.draws.value))
        if terms.max() == -np.inf:
            terms = log_weight
        defined = np.isfinite(rows[1].score.value)
        influences = [rows[0].score.influence, rows[1].score.influence if defined else None, None]
        doubts = [
            judge_weights(logs, mean_is_one=False, influence=influence).reasons
            for logs, influence in zip((terms, log_weight, log_weight), influences, strict=True)
        ]
        for reasons, heavy in zip(
            doubts, [_is_heavy(terms), *[_is_heavy(log_weight)] * 2], strict=True
        ):
            reasons += ["heavy_tail"] * heavy
        counted = self.draws.value[log_weight > -np.inf]
        if len(counted) and counted.min() == counted.max():  # As when an event was never drawn.
            doubts[0] += ["no_variation"] * bool(counted[0] == 0)
            doubts[1] += ["no_variation"]
        return doubts


def _is_heavy(logs: Floats) -> bool:
    """Whether weights may lack a variance. Densities of unknown scale cannot be checked by their
    mean weight, as policies are, so their tail is the only sign of a proposal that is too narrow.
    """
    largest = logs.max()
    return bool(largest > -np.inf and (pareto_index(np.exp(np.sort(logs) - largest)) or 0) > 0.5)


def _flat(weights: Weights) -> Floats:
    return np.concatenate(weights.scaled, axis=1).ravel()


def _quantity(row: Scored, interval: Interval, doubts: list[str]) -> Quantity:
    judged = verdict([*doubts, *interval.reasons])
    ends = interval.lower, interval.upper, interval.std_error
    return Quantity(finite(row.score.value), *ends, **vars(judged))


def _times_exp(scaled: Quantity, shift: float) -> Quantity:
    """A value past either end of float64 is None: a 0 would be as wrong as an infinity."""

    def unscaled(number: float | None) -> float | None:
        if not number:
            return number
        size = shift + log(abs(number))
        if not _FLOAT_RANGE[0] < size < _FLOAT_RANGE[1]:
            return None
        return number * exp(shift) if abs(shift) < 700 else copysign(exp(size), number)

    before = [scaled.value, scaled.lower, scaled.upper, scaled.std_error]
    value, lower, upper, error = after = list(map(unscaled, before))
    lost = after.count(None) > before.count(None)
    if lower is None or upper is None:
        lower = upper = None
    judged = verdict([*scaled.reasons, *["out_of_range"] * lost])
    return Quantity(value, lower, upper, error, **vars(judged))


def _logarithm(scaled: Quantity, shift: float) -> Quantity:
    """An end that reaches down to 0 has no logarithm."""
    value, lower, upper = (
        shift + log(number) if number and number > 0 else None
        for number in (scaled.value, scaled.lower, scaled.upper)
    )
    error = (
        scaled.std_error / scaled.value if scaled.value and scaled.std_error is not None else None
    )
    return Quantity(value, lower, upper, error, scaled.reliability, scaled.reasons)


def expectation(
    draws: Draws,
    *,
    ci: Method | None = "bootstrap",
    alpha: float = Settings.alpha,
    n_bootstrap_samples: int = Settings.n_bootstrap_samples,
    random_state: int | None = None,
) -> Expectations:
    """mean(w f), Σ w f / Σ w and mean(w), where w = p/q, with intervals."""
    settings = Settings(ci=ci, alpha=alpha, n_bootstrap_samples=n_bootstrap_samples)
    return Task(draws, settings).run(seed_or_drawn(random_state), Runner())
