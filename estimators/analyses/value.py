"""What is this policy worth?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from estimators.analyses.defaults import telling
from estimators.analyses.estimate import Estimate, OfHorizon, about, make_estimate, sizes
from estimators.analyses.preparation import (
    Prepared,
    allowed_estimators,
    check_kernel,
    named_estimators,
    preparation_cost,
    prepare,
    with_pscore,
)
from estimators.analyses.reach import behavior_cost, behavior_value, horizon_of, reaching
from estimators.analyses.settings import Settings
from estimators.analyses.task import Task, seed_or_drawn
from estimators.core.formula import PolicyValue
from estimators.core.statistic import Statistic
from estimators.data.log import Log, only_marginals
from estimators.data.nuisances import FitReport
from estimators.diagnostics.evidence import disagreements
from estimators.diagnostics.recommendation import as_option, is_quotable, pick
from estimators.diagnostics.rules import Findings, judge, verdict
from estimators.diagnostics.summary import Diagnostics, summarise
from estimators.inference.infer import infer
from estimators.inference.interval import Interval
from estimators.inference.methods import inference_cost, suited
from estimators.runner import Runner


@dataclass(frozen=True)
class SpectrumRow:
    """One value of a setting that "auto" tried. A bandwidth is in standard deviations."""

    estimator: str
    parameter: str
    setting: float
    value: float | None
    std_error: float | None
    chosen: bool


@dataclass(frozen=True, kw_only=True)
class Evaluation(OfHorizon):
    random_state: int
    behavior_value: float = about("The logging policy's value: as a rule, the log's mean return.")
    recommended: str | None = about("The estimator to quote; null if none has a value.")
    recommended_reason: str
    estimates: list[Estimate]
    diagnostics: Diagnostics = about("The measurements behind `reliability`.")
    fitted: list[FitReport] = about("What was fitted, how, and how well.")
    bandwidth: list[float] | None = about("The kernel's width in each dimension.")
    spectrum: list[SpectrumRow] = about('Every setting that "auto" tried.')

    def __getitem__(self, estimator: str) -> Estimate:
        return {row.estimator: row for row in self.estimates}[estimator]


def estimate(
    log: Log,
    estimators: Sequence[str] | None = None,
    *,
    random_state: int | None = None,
    runner: Runner | None = None,
    **settings: Any,
) -> Evaluation:
    """The value of the log's target by each estimator; by default, by those that the log allows.

    `settings` are the fields of `Settings`; any other name is a TypeError.
    """
    seed = seed_or_drawn(random_state)
    return plan_estimate(log, estimators, Settings(**settings), seed).run(runner)


def plan_estimate(
    log: Log, estimators: Sequence[str] | None, settings: Settings, seed: int, brief: bool = True
) -> Task[Evaluation]:
    """Unless the default list may be `brief`, it has every row that can run."""
    named = named_estimators(estimators, "estimators")
    settings = with_pscore(log, named, settings)
    policy = log.need_target(joint=False)
    check_kernel([policy], settings)
    log, (policy,) = reaching(log, [policy], named, settings)
    rows = allowed_estimators(policy, named, settings)
    rows = suited(rows, log, settings.gamma, settings, named=named is not None)
    if not rows:
        raise only_marginals(log, f"ci {settings.ci}")
    rows = telling(rows, policy) if brief and named is None else rows

    def work(preparing: Runner, resampling: Runner) -> Evaluation:
        valuing, comparing = preparing.split(own.seconds, behavior_cost(log, settings).seconds)
        prepared = prepare(policy, rows, settings, seed, valuing)
        behavior = behavior_value(log, settings, seed, comparing).value if log.outlook else None
        intervals = infer(prepared.values, settings, seed, resampling)
        return evaluation(prepared, intervals, settings, seed, behavior)

    own = preparation_cost(policy, rows, settings)
    normalised = sum(row.normalised for row in rows)
    inferring = inference_cost(log.design, settings, len(rows), normalised)
    return Task(work, own + behavior_cost(log, settings) + inferring)


def evaluation(
    prepared: Prepared,
    intervals: Mapping[Statistic, Interval],
    settings: Settings,
    seed: int,
    behavior: float | None = None,
) -> Evaluation:
    """Judge each value, and pick the one to quote. `behavior` replaces the log's mean return."""
    evidence, values, log = prepared.evidence, prepared.values, prepared.policy.log
    estimates = [
        make_estimate(
            value, intervals[value], evidence.findings(value), settings, value.estimator.name
        )
        for value in values
    ]
    estimates, disagreement = _held_together(values, estimates)
    if any(x.estimator.model and not x.process for x in values) and evidence.model_imbalance:
        # The fault may lie in `pscore`, and then the rows without a model are the wrong ones.
        estimates = [_judged(row, {"imbalance_z": evidence.model_imbalance}) for row in estimates]
    valued = [pair for pair in zip(values, estimates, strict=True) if pair[1].value is not None]
    options = [as_option(evidence, v, row.reliability) for v, row in valued if is_quotable(v)]
    recommended, reason = pick(options, any_value=bool(valued))
    codes = [code for row in estimates for code in row.reasons]
    return Evaluation(
        **sizes(log),
        random_state=seed,
        horizon=horizon_of(log, settings),
        behavior_value=log.design.mean(evidence.evaluator.returns)
        if behavior is None
        else behavior,
        recommended=recommended,
        recommended_reason=reason,
        estimates=estimates,
        diagnostics=summarise(evidence, values, codes, disagreement),
        fitted=prepared.policy.fits,
        bandwidth=prepared.bandwidth,
        spectrum=_spectrum(prepared),
    )


def _held_together(
    values: list[PolicyValue], estimates: list[Estimate]
) -> tuple[list[Estimate], float | None]:
    """The rows, once those that pass alone are held against each other; and their largest gap.

    Where two that rest on `pscore` alone disagree, the log itself is in doubt, and so is every row.
    """
    pairs = list(zip(values, estimates, strict=True))
    # A row that assumes something of the reward has been held against a reference already.
    sound = [value for value, row in pairs if not (row.reasons or value.assumes)]
    # Normalising undoes a mean weight that is merely off, so those rows should agree too.
    normalised = [
        v for v, row in pairs if v.estimator.normalised and row.reasons == ["mean_weight_off"]
    ]
    unbiased = [value for value in sound + normalised if not value.may_be_biased]
    gaps = dict(zip(sound, disagreements(sound), strict=True)) if len(sound) > 1 else {}
    of_log = max(disagreements(unbiased)) if len(unbiased) > 1 else 0.0
    if not (gaps or of_log):
        return estimates, None
    rows = [_judged(row, {"disagreement_z": max(gaps.get(v, 0), of_log)}) for v, row in pairs]
    return rows, max([of_log, *gaps.values()])


def _judged(row: Estimate, more: Findings) -> Estimate:
    return replace(row, **vars(judge(verdict(row.reasons), more)))


def _spectrum(prepared: Prepared) -> list[SpectrumRow]:
    searches = [("snpdis", "bandwidth", prepared.bandwidths)]
    for value in prepared.values:
        parameter = "threshold" if value.estimator.transform else "n_step_pdis"
        searches.append((value.estimator.name, parameter, value.candidates))
    return [
        SpectrumRow(estimator, parameter, **vars(candidate))
        for estimator, parameter, candidates in searches
        for candidate in candidates
    ]
