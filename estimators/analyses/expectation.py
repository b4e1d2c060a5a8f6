"""What is E_p[f], from draws of q? Plain importance sampling."""

from dataclasses import dataclass, replace
from math import copysign, exp, log
from sys import float_info
from typing import Any, Literal, get_args

import numpy as np

from estimators.analyses.estimate import Estimate, about, make_estimate, view
from estimators.analyses.task import Task, seed_or_drawn
from estimators.arrays import Floats, magnitude, relative, safe_log
from estimators.core.pooling import EpisodeWeights
from estimators.core.statistic import Statistic
from estimators.core.terms import Mean, WeightedMean
from estimators.cost import cost
from estimators.data.design import Design
from estimators.data.draws import Draws
from estimators.diagnostics.dependence import MOST_EPISODES, serial_effect
from estimators.diagnostics.outcomes import outcome_findings
from estimators.diagnostics.overlap import Overlap
from estimators.diagnostics.rules import COLLAPSED_SIZE, Findings, Reliability, judge, verdict
from estimators.diagnostics.wording import Explanation, Wording, explain
from estimators.inference.infer import infer
from estimators.inference.interval import Method
from estimators.inference.methods import check_method, inference_cost
from estimators.runner import Runner

ExpectationMethod = Literal["auto", "bootstrap", "ttest", "jackknife", "hoeffding", "bernstein"]
_FLOAT_RANGE = log(float_info.min), log(float_info.max)
_WIDER = "use a proposal that is closer to the target and has heavier tails"
WORDING = {
    "no_overlap": Wording(
        "The target's density is 0 at every draw", "use a proposal that covers it"
    ),
    "too_few_episodes": Wording("There are too few draws to tell signal from chance", "make more"),
    "dependent_episodes": Wording(
        "Draws that follow each other are alike, as a Markov chain's are, so the interval is too"
        " narrow",
        "give each chain, or each long run of one, a cluster_id",
    ),
    "few_episodes": Wording(
        "With so few draws an interval tends to be too narrow", "make more, or use the jackknife"
    ),
    "dominant_episode": Wording("One draw holds much of the weight", _WIDER),
    "collapsed_weights": Wording("The weight rests on a handful of draws", _WIDER),
    "low_effective_sample_size": Wording(
        "Few draws carry most of the weight, so the interval tends to be too narrow",
        f"make more, or {_WIDER}",
    ),
    "heavy_tail": Wording(
        "The weights, or their products with the values, may have no finite variance, so the"
        " interval can be far off",
        _WIDER,
    ),
    "rare_outcomes": Wording(
        "A few draws decide the interval's width",
        "make more, or aim the proposal at where the values are large",
    ),
    "no_variation": Wording(
        "The values show no variation, so the interval ignores any not yet seen",
        "aim the proposal at where they differ",
    ),
    "empty_resamples": Wording("In some resamples no draw had any weight", _WIDER),
}


@dataclass(frozen=True)
class Quantity:
    """An estimate and its interval. Where one is None, `reasons` says why."""

    value: float | None
    lower: float | None
    upper: float | None
    std_error: float | None
    reliability: Reliability
    reasons: list[str]


@dataclass(frozen=True, kw_only=True)
class Expectations:
    """`reliability` and `reasons` are those of `weighted`."""

    n_samples: int
    n_clusters: int = about("The independent units: the clusters or, without any, the draws.")
    random_state: int
    ordinary: Quantity = about(
        "mean(w f): E_p[f] times `normalizing_constant`. So it is E_p[f] only if both densities"
        " are normalised, and the integral of f · target_density if the proposal is."
    )
    weighted: Quantity = about("Σ w f / Σ w: E_p[f], however either density is scaled.")
    normalizing_constant: Quantity = about(
        "mean(w): the integral of the target density over that of the proposal."
    )
    log_normalizing_constant: Quantity = about("Its logarithm, which cannot overflow.")
    effective_sample_size: float = about("(Σ w)² / Σ w²")
    reliability: Reliability
    reasons: list[str]
    explanations: list[Explanation] = about("A sentence for each code in `reasons`.")


def expectation(
    draws: Draws, *, random_state: int | None = None, runner: Runner | None = None, **method: Any
) -> Expectations:
    """mean(w f), Σ w f / Σ w and mean(w), where w = p/q. `method` holds fields of `Method`."""
    return plan_expectation(draws, Method(**method), seed_or_drawn(random_state)).run(runner)


def plan_expectation(draws: Draws, method: Method, seed: int) -> Task[Expectations]:
    check_method(method, get_args(ExpectationMethod))
    method.refuse_confounding()
    preparing = cost(calls=10, sorted=1.5 * len(draws.value))
    return Task(
        lambda _, resampling: _expectations(draws, method, seed, resampling),
        preparing + inference_cost(draws.design, method, 3, 1),
    )


def _expectations(draws: Draws, method: Method, seed: int, runner: Runner) -> Expectations:
    """The plain means are in units of their largest weight, so that no scale is too big."""
    design, value, log_weight = draws.design, draws.value, draws.log_weight
    weights = EpisodeWeights.of_whole_episodes(design, log_weight)
    # A rare event is estimated well by weights that are wild wherever it does not happen.
    bearing = np.where(value == 0, -np.inf, log_weight)
    statistics = [
        Mean(design, relative(bearing) * value, weights.by_unit),
        WeightedMean.of(weights, value),
        Mean(design, relative(log_weight), weights.by_unit),
    ]
    intervals = infer(statistics, method, seed, runner)
    ordinary, weighted, constant = (
        make_estimate(statistic, intervals[statistic], findings, method, "")
        for statistic, findings in zip(statistics, _findings(draws, *statistics[:2]), strict=True)
    )
    ordinary, scaled = _times_exp(ordinary, bearing), _times_exp(constant, log_weight)
    codes = [*ordinary.reasons, *weighted.reasons, *scaled.reasons]
    return Expectations(
        n_samples=len(value),
        n_clusters=design.n,
        random_state=seed,
        ordinary=view(Quantity, ordinary),
        weighted=view(Quantity, weighted),
        normalizing_constant=view(Quantity, scaled),
        log_normalizing_constant=view(Quantity, _logarithm(constant, float(log_weight.max()))),
        effective_sample_size=weights.by_unit.least_size,
        reliability=weighted.reliability,
        reasons=weighted.reasons,
        explanations=explain(codes, design, WORDING),
    )


def _findings(draws: Draws, ordinary: Statistic, weighted: Statistic) -> list[list[Findings]]:
    """For each of the three. The ordinary one is a mean of w f, so those sizes are its weights."""
    design, log_weight = draws.design, draws.log_weight
    terms = log_weight + safe_log(np.abs(draws.value))
    of_terms = _overlap(design, terms if terms.max() > -np.inf else log_weight)
    assert weighted.weights is not None
    of_weights, counted = Overlap(weighted.weights, 1), draws.value[log_weight > -np.inf]
    constant = bool(len(counted) and np.ptp(counted) == 0)  # As when an event was never drawn.
    return [
        [*_of(of_terms, ordinary), {"constant_returns": constant and counted[0] == 0}],
        [*_of(of_weights, weighted), {"constant_returns": constant}],
        _of(of_weights, None),
    ]


def _overlap(design: Design, log_weights: Floats) -> Overlap:
    return Overlap(EpisodeWeights.of_whole_episodes(design, log_weights).by_unit, 1)


def _of(overlap: Overlap, statistic: Statistic | None) -> list[Findings]:
    found = [{"units": overlap.n, "unscaled_tail_index": overlap.pareto_index or 0.0}]
    if statistic is None or overlap.size < COLLAPSED_SIZE:
        return [*found, overlap.size_findings]
    if statistic.design.cluster is None:  # As from a Markov chain.
        head = statistic.influence[:MOST_EPISODES]
        found.append({"design_effect": serial_effect(head / magnitude(head))})
    return [*found, overlap.size_findings, outcome_findings(statistic.influence)]


def _times_exp(scaled: Estimate, log_weights: Floats) -> Estimate:
    """A value past either end of float64 is None: a 0 would be as wrong as an infinity."""
    shift = float(log_weights.max())

    def unscaled(number: float | None) -> float | None:
        if not number:
            return number
        size = shift + log(abs(number))
        if not _FLOAT_RANGE[0] < size < _FLOAT_RANGE[1]:
            return None
        return number * exp(shift) if abs(shift) < 700 else copysign(exp(size), number)

    before = [scaled.value, scaled.lower, scaled.upper, scaled.std_error]
    value, lower, upper, error = after = list(map(unscaled, before))
    if lower is None or upper is None:
        lower = upper = None
    lost = judge({"past_float64": after.count(None) > before.count(None)})
    judged = vars(verdict([*scaled.reasons, *lost.reasons]))
    return replace(scaled, value=value, lower=lower, upper=upper, std_error=error, **judged)


def _logarithm(scaled: Estimate, shift: float) -> Estimate:
    """An end that reaches down to 0 has no logarithm."""
    value, lower, upper = (
        shift + log(number) if number and number > 0 else None
        for number in (scaled.value, scaled.lower, scaled.upper)
    )
    known = scaled.value and scaled.std_error is not None
    error = (scaled.std_error or 0) / (scaled.value or 1) if known else None
    return replace(scaled, value=value, lower=lower, upper=upper, std_error=error)
