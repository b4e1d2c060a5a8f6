"""Every rule by which a measurement becomes a reason to doubt an estimate.

A measurement that does not apply, or that is too small to do harm, is left out or is NaN.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from estimators.arrays import Array
from estimators.core.tail import HEAVIEST

Reliability = Literal["ok", "caution", "unreliable"]
LEVELS: tuple[Reliability, ...] = ("ok", "caution", "unreliable")
# Measurements by name: numbers or, for a table, arrays with an entry for each of its rows.
Findings = Mapping[str, float | Array]

# With fewer effective units than these, a standard error is no yardstick, or only a rough one.
COLLAPSED_SIZE, LOW_SIZE = 10, 50
TOO_FEW_UNITS = 10
# So much of the target's weight, missing or in excess, is grave whatever the size of the log.
GRAVE_SHARE = 0.05


@dataclass(frozen=True)
class Rule:
    """Gives `code` where the measurement is on this `side` of the threshold.

    It is silent where the same findings gave a code in `unless`, and under the intervals in
    `waived_by`, which allow for the fault.
    """

    code: str
    severity: Reliability
    measurement: str
    side: Literal["<", ">"]
    threshold: float
    source: str
    unless: tuple[str, ...] = ()
    waived_by: tuple[str, ...] = ()

    def holds(self, value: float | Array) -> bool | Array:
        return value < self.threshold if self.side == "<" else value > self.threshold


_FACT = "follows from the definitions"
_TUNED = "set on the worlds of `benchmarks accuracy reliability --calibration`"
_PARETO = "Vehtari et al., 2024"
_U: Reliability = "unreliable"
_C: Reliability = "caution"
_BETTING, _SCORE = ("betting",), ("betting", "score")
_AUTO = (*_SCORE, "auto", "confidence_sequence")
_GRAVER_SIZE = ("collapsed_weights", "low_effective_sample_size")
_GRAVER_MEAN = ("invalid_weights", "unsupported_actions")
# For each source of bias: its code where the log shows one, and where the log cannot rule it out.
BIASES = {
    "model": ("contradicted_model", "unconfirmed_model"),
    "marginal": ("contradicted_marginal_weights", "unconfirmed_marginal_weights"),
    "transform": ("large_bias", "possible_bias"),
}

# A verdict lists its codes in this order. A flag is 0 or 1, and "z" is in standard errors.
# fmt: off
RULES = (
    Rule("no_overlap", _U, "effective_size", "<", 0.5, _FACT),
    Rule("target_counts_from_1", _U, "action_offset", ">", 0, _FACT),
    Rule("log_counts_from_1", _U, "action_offset", "<", 0, _FACT),
    Rule("pscore_of_one_action", _U, "misread_pscore_z", ">", 4.5, "Spiegelhalter, 1986"),
    Rule("unsupported_actions", _U, "untried_share", ">", GRAVE_SHARE, _TUNED),
    Rule("unsupported_actions", _U, "untried_z", ">", 0.5, _TUNED),
    Rule("unsupported_actions", _U, "grave_shortfall_z", ">", 5, _TUNED),
    Rule("overflow", _U, "overflow", ">", 0, _FACT),
    Rule("zero_denominator", _U, "divides_by_zero", ">", 0, _FACT),
    Rule("out_of_range", _U, "past_float64", ">", 0, _FACT),
    Rule("endless_episodes", _U, "outlasting_share", ">", GRAVE_SHARE, _TUNED),
    Rule("too_few_episodes", _U, "units", "<", TOO_FEW_UNITS, _TUNED),
    Rule("dominant_episode", _U, "largest_share", ">", 0.25, _TUNED),
    Rule("collapsed_weights", _U, "uneven_size", "<", COLLAPSED_SIZE, _TUNED),
    Rule("collapsed_weights", _U, "undefined_without_a_unit", ">", 0, _FACT),
    Rule("impossible_value", _U, "impossible", ">", 0, _FACT),
    Rule("impossible_value", _U, "cdf_outside_unit_range", ">", 0.5, _TUNED),
    Rule("invalid_weights", _U, "grave_gap_z", ">", 5, _TUNED),
    Rule("unbalanced_weights", _U, "imbalance_z", ">", 4, "Rosenbaum and Rubin, 1983"),
    Rule("selective_dropout", _U, "dropout_z", ">", 4, "Cox, 1972"),
    *(Rule(shown, _U, f"{kind}_least_bias_z", ">", 1, _TUNED)
      for kind, (shown, _) in BIASES.items()),
    # Hoeffding's bound at one return, for a chance of about one in a million.
    Rule("contradicted_model", _U, "cdf_gap_times_root_size", ">", 7**0.5, "Hoeffding, 1963"),
    Rule("contradicted_assumption", _U, "assumption_least_bias_z", ">", 1, _TUNED),
    Rule("unlike_loggers", _U, "mixture_least_bias_z", ">", 1, _TUNED),
    Rule("contradicted_process", _U, "contradiction_z", ">", 3.5, _TUNED),
    Rule("changing_process", _U, "drifts", ">", 0, _FACT),
    Rule("leaves_the_log", _U, "unseen_share", ">", 0.25, _TUNED),
    Rule("inconsistent_model", _U, "inconsistency_z", ">", 0.5, _TUNED),
    # An interval that is √2 too narrow makes three times the false decisions.
    Rule("dependent_gains", _U, "gain_design_effect", ">", 2, _FACT),
    Rule("actions_by_period", _U, "switchback_effect", ">", 2, _FACT),

    Rule("dependent_episodes", _C, "design_effect", ">", 1.3, _FACT),
    Rule("dependent_episodes", _C, "possible_switchback_effect", ">", 2, _FACT),
    Rule("few_episodes", _C, "units", "<", 40, _TUNED, ("too_few_episodes",), _BETTING),
    Rule("low_effective_sample_size", _C, "uneven_size", "<", LOW_SIZE, _TUNED,
         _GRAVER_SIZE, _BETTING),
    # The more uneven the weights, the more a sample overstates their effective size.
    Rule("low_effective_sample_size", _C, "very_uneven_size", "<", 150, _TUNED,
         _GRAVER_SIZE, _BETTING),
    Rule("some_unsupported_actions", _C, "untried_z", ">", 0.1, _TUNED, ("unsupported_actions",)),
    Rule("unconfirmed_weights", _C, "may_share_fault", ">", GRAVE_SHARE, _FACT, _GRAVER_MEAN),
    Rule("heavy_tail", _C, "tail_index", ">", 0.7, _PARETO, _GRAVER_SIZE, _SCORE),
    # Weights of unknown scale cannot be checked by their mean, so the tail must have a variance.
    Rule("heavy_tail", _C, "unscaled_tail_index", ">", 0.5, _PARETO),
    # The returns show a heavier tail than an interval allows for, unless it has stated bounds.
    Rule("extreme_returns", _C, "return_tail_index", ">", HEAVIEST, _FACT, (), _BETTING),
    # Unseen weights and untried actions leave the mean short of 1: an excess needs more proof.
    Rule("mean_weight_off", _C, "shortfall_z", ">", 2.5, _TUNED, _GRAVER_MEAN),
    Rule("mean_weight_off", _C, "excess_z", ">", 3.5, _TUNED, _GRAVER_MEAN),
    # For a rare reward of one size, these two are the count of rewards and 1/√count.
    Rule("rare_outcomes", _C, "variance_carriers", "<", 3, _TUNED, (), _AUTO),
    Rule("rare_outcomes", _C, "skewness", ">", 0.32, _TUNED, (), _AUTO),
    Rule("thin_tail", _C, "tail_size", "<", 20, _TUNED),
    Rule("no_variation", _C, "constant_returns", ">", 0, _FACT, (), _BETTING),
    Rule("no_variation", _C, "no_influence", ">", 0, _FACT, (), _AUTO),
    Rule("beyond_logged_returns", _C, "extrapolated", ">", 0, _FACT, ("impossible_value",)),
    # A bound on a bias may be this many standard errors: where some bias is a given, it costs
    # about four points of coverage; where there may be none, only a gap beyond chance counts.
    *(Rule(possible, _C, f"{kind}_{measurement}", ">", threshold, _TUNED, (shown,))
      for kind, (shown, possible) in BIASES.items()
      for measurement, threshold in (("bias_bound_z", 0.6), ("possible_bias_bound_z", 2))),
    Rule("unconfirmed_model", _C, "direct_inconsistency_z", ">", 0.5, _TUNED),
    # `auto` holds the interval of the reference, so it is enough that the reference is sound.
    Rule("unconfirmed_assumption", _C, "assumption_unchecked", ">", 0, _FACT,
         ("contradicted_assumption",)),
    Rule("unconfirmed_assumption", _C, "assumption_bias_bound_z", ">", 2, _TUNED,
         ("contradicted_assumption",), ("auto", "confidence_sequence")),
    Rule("uneven_censoring", _C, "action_dropout_z", ">", 4, "Cox, 1972"),
    Rule("hidden_state", _C, "remembers", ">", 0, _FACT),
    Rule("uncertain_fit", _C, "doubt_in_errors", ">", 1, _TUNED),
    Rule("uncertain_fit", _C, "unseen_share", ">", GRAVE_SHARE, _TUNED, ("leaves_the_log",)),
    Rule("uncertain_fit", _C, "unchecked_fit", ">", 0, _FACT),
    Rule("smoothed_actions", _C, "smoothed", ">", 0, _FACT),
    Rule("fitted_pscore", _C, "fitted_pscore", ">", 0, _FACT),
    Rule("estimators_disagree", _C, "disagreement_z", ">", 2.5, _TUNED),
    # Four episodes of the target itself would say as much.
    Rule("wide_interval", _C, "width_in_deviations", ">", 2, _FACT),
    Rule("empty_resamples", _C, "empty_resamples", ">", 0, _FACT),
    # The ends of B resamples hold 2/B less than their level: at most a fifth of α may go.
    Rule("few_resamples", _C, "resamples_in_tails", "<", 10, _FACT),
    Rule("value_range_exceeded", _C, "outside_value_range", ">", 0, _FACT),
    Rule("return_range_exceeded", _C, "outside_return_range", ">", 0, _FACT),
)
# fmt: on

SEVERITY = {rule.code: rule.severity for rule in RULES}
_PLACES = {code: place for place, code in enumerate(SEVERITY)}
_BY_MEASUREMENT: dict[str, list[int]] = defaultdict(list)
for _index, _rule in enumerate(RULES):
    _BY_MEASUREMENT[_rule.measurement].append(_index)
_BY_MEASUREMENT = dict(_BY_MEASUREMENT)  # A misspelt measurement must fail, not pass.


@dataclass(frozen=True)
class Verdict:
    """`reliability` is that of the gravest reason, which comes first; with none it is "ok"."""

    reliability: Reliability
    reasons: list[str]


def verdict(codes: Iterable[str]) -> Verdict:
    reasons = sorted(set(codes), key=_PLACES.__getitem__)
    return Verdict(SEVERITY[reasons[0]] if reasons else "ok", reasons)


def judge(*findings: Findings | Verdict, ci: str | None = None) -> Verdict:
    """The verdict on an estimate with these findings, and an interval of the method `ci`.

    Findings that many estimates share may be judged once, and passed as their verdict.
    """
    codes: list[str] = []
    for each in findings:
        if isinstance(each, Verdict):
            codes += each.reasons
        elif holding := _holding(each):
            codes += _codes(holding, ci)
    return verdict(codes)


def judge_table(findings: Findings, ci: str | None) -> list[Verdict]:
    """`judge` for each row of a table. Rows share few sets of reasons, so each is judged once."""
    tests = [(i, value) for name, value in findings.items() for i in _BY_MEASUREMENT[name]]
    holds = (np.asarray(RULES[i].holds(value), dtype=np.int64) for i, value in tests)
    masks = np.asarray(sum(rows << bit for bit, rows in enumerate(holds))).tolist()
    judged = {
        mask: verdict(_codes([i for bit, (i, _) in enumerate(tests) if mask >> bit & 1], ci))
        for mask in set(masks)
    }
    return [judged[mask] for mask in masks]


def _holding(findings: Findings) -> list[int]:
    return [i for name, x in findings.items() for i in _BY_MEASUREMENT[name] if RULES[i].holds(x)]


def _codes(holding: list[int], ci: str | None) -> list[str]:
    codes: list[str] = []
    for rule in (RULES[index] for index in sorted(holding)):
        if ci not in rule.waived_by and not any(code in rule.unless for code in codes):
            codes.append(rule.code)
    return codes
