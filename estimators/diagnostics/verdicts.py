"""How far to trust each estimate of one policy."""

from collections.abc import Sequence

import numpy as np

from estimators.analyses.scoring import Scored, ScoredPolicy
from estimators.analyses.settings import Range, Settings
from estimators.arrays import Floats
from estimators.core.scores import Mean, Score
from estimators.core.weights import MARGINAL_FIELDS, Weights
from estimators.data.checks import ROUNDING
from estimators.data.episodes import Episodes
from estimators.data.log import Log
from estimators.diagnostics import bias
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.outcomes import outcome_reasons
from estimators.diagnostics.overlap import (
    COLLAPSED_SIZE,
    GRAVE_GAP,
    ROUNDING_GAP,
    TOO_FEW_EPISODES,
    Overlap,
    count_reasons,
    harmless_mass,
)
from estimators.diagnostics.reasons import Verdict, verdict
from estimators.diagnostics.support import measure_support
from estimators.inference.base import Interval

# Two estimates disagree when they lie this many times their summed standard errors apart.
DISAGREEMENT = 2.5
# A fitted table is sparse when more of the rows than this are in states that no other fold holds.
SPARSE_SHARE = 0.05
# These say only that an asymptotic interval may be too narrow, which a betting interval never is.
_TOO_NARROW = {
    "few_episodes",
    "low_effective_sample_size",
    "heavy_tail",
    "rare_outcomes",
    "no_variation",
}


def judge(policy: ScoredPolicy, intervals: Sequence[Interval], settings: Settings) -> list[Verdict]:
    """A verdict for each row of the policy. It includes the reasons that its interval gave."""
    return judge_rows(Evidence(policy, settings), policy.rows, intervals)[0]


def judge_weights(
    log_weights: Floats,
    *,
    mean_is_one: bool = True,
    influence: Floats | None = None,
    log: Log | None = None,
) -> Verdict:
    """A verdict on an average over independent draws, from the logarithm of each one's weight.

    `mean_is_one` is False for unnormalised densities. `influence` is each draw's part in the
    estimate, such as w·(f − estimate), and shows rare outcomes. `log` is where the weights came
    from, and shows untried actions, a fitted pscore and a kernel.
    """
    episodes = Episodes(np.ones(len(log_weights), dtype=np.int64))
    blocks = [np.asarray(log_weights[None, panel.span], float) for panel in episodes.panels]
    overlap = Overlap(Weights(episodes, blocks), 1)
    reasons = [*count_reasons(episodes.n), *overlap.size_reasons]
    if mean_is_one:
        length = 1 if log is None else log.episodes.horizon
        reasons += overlap.mean_reasons(max(harmless_mass(episodes.n), ROUNDING_GAP * length))
    if influence is not None and overlap.size >= COLLAPSED_SIZE:
        reasons += outcome_reasons(influence)
    if log is not None:
        reasons += measure_support(log).reasons
    return verdict(reasons)


def judge_rows(
    evidence: Evidence, rows: Sequence[Scored], intervals: Sequence[Interval]
) -> tuple[list[Verdict], float | None]:
    """The verdicts, and the largest disagreement between two rows that are otherwise "ok"."""
    shared = _log_reasons(evidence)
    codes = [
        [*shared, *interval.reasons, *_row_reasons(evidence, row)]
        for row, interval in zip(rows, intervals, strict=True)
    ]
    if evidence.settings.ci == "betting":
        codes = [[code for code in reasons if code not in _TOO_NARROW] for reasons in codes]
    sound = [index for index, reasons in enumerate(codes) if not reasons]
    if len(sound) < 2:
        return list(map(verdict, codes)), None
    values, errors = np.array([(rows[i].score.centre, rows[i].score.std_error) for i in sound]).T
    noise = errors + errors[:, None] + 1e-9 * np.abs(values).max() + 1e-200
    apart = np.abs(values - values[:, None]) / noise
    for index, distance in zip(sound, apart.max(axis=1), strict=True):
        codes[index] += ["estimators_disagree"] * bool(distance > DISAGREEMENT)
    return list(map(verdict, codes)), float(apart.max())


def _log_reasons(evidence: Evidence) -> list[str]:
    n, (low, high) = evidence.log.episodes.n, evidence.returns
    reasons = count_reasons(n) + evidence.support.reasons
    if n > 1 and high - low <= evidence.rounding:
        reasons.append("no_variation")
    stated = evidence.settings.return_range
    if stated is not None and (_outside(low, stated) or _outside(high, stated)):
        reasons.append("return_range_exceeded")
    return reasons


def _row_reasons(evidence: Evidence, row: Scored) -> list[str]:
    estimator, score = row.estimator, row.score
    if np.isnan(score.value):
        return []
    reasons = _range_reasons(evidence, row)
    reasons += _sampling_reasons(evidence, score, _has_unit_mean(row))
    if score.n >= TOO_FEW_EPISODES and estimator.model and _is_inconsistent(evidence, score):
        reasons.append("inconsistent_model" if estimator.weight else "unconfirmed_model")
    if doubt := doubt_about(evidence, row):
        reasons += _bias_reasons(evidence, row, *doubt)
    return reasons


def _has_unit_mean(row: Scored) -> bool:
    """Whether the weights must average 1 for the estimate to be right."""
    estimator = row.estimator
    if estimator.transform or estimator.weight is None:
        return False
    return not (estimator.marginal and estimator.normalised)


def _sampling_reasons(evidence: Evidence, score: Score, unit_mean: bool = True) -> list[str]:
    """Whether the interval is right about the estimator's own expectation."""
    reasons: list[str] = []
    if score.weights is not None:
        overlap = evidence.overlap(score.weights)
        reasons += overlap.size_reasons
        if overlap.size < COLLAPSED_SIZE:
            return reasons
        if unit_mean:
            reasons += overlap.mean_reasons(_harmless_gap(evidence, score))
        reasons += evidence.outcome_reasons(score)
    return reasons


def _harmless_gap(evidence: Evidence, score: Score) -> float:
    """Normalising undoes a rounded pscore; a plain estimate moves in proportion to it."""
    harmless = max(harmless_mass(score.n), ROUNDING_GAP * evidence.log.episodes.horizon)
    if isinstance(score.terms[-1], Mean) and score.value:
        return min(harmless, max(0.25 * score.std_error / abs(score.value), 1e-9))
    return harmless


def _outside(value: float, ends: Range) -> bool:
    low, high = ends
    slack = ROUNDING * (high - low) + 1e-9 * max(-low, high)
    return not low - slack <= value <= high + slack


def _range_reasons(evidence: Evidence, row: Scored) -> list[str]:
    stated, estimator, value = evidence.settings.return_range, row.estimator, row.score.value
    if stated is not None and _outside(value, stated):
        return ["impossible_value"]
    if not _outside(value, evidence.returns):
        return []
    # Reweighted logged returns can leave their range only through weights that do not average 1.
    reweighted = not (estimator.model or estimator.marginal or estimator.normalised)
    impossible = stated is None and (reweighted or _outside(value, evidence.possible_returns))
    return ["impossible_value" if impossible else "beyond_logged_returns"]


def _is_inconsistent(evidence: Evidence, score: Score) -> bool:
    direct = score.weights is None
    if direct and not evidence.has_supplied_model:
        return False
    allowed = 0.5 * score.std_error + evidence.model_rounding
    gap = evidence.value_gap
    return abs(evidence.initial_shift) > allowed or (gap is not None and gap.least > allowed)


def doubt_about(evidence: Evidence, row: Scored) -> tuple[str, str] | None:
    """For a row whose interval may leave out a bias: its code if it does, and if it may."""
    estimator, weights = row.estimator, row.score.weights
    if estimator.transform:
        return "large_bias", "possible_bias"
    if weights is evidence.per_decision.weights:
        return None
    if estimator.weight is None:
        return "contradicted_model", "unconfirmed_model"
    if estimator.marginal:
        return "contradicted_marginal_weights", "unconfirmed_marginal_weights"
    return None


def _is_biased(evidence: Evidence, row: Scored) -> bool:
    """Whether a row with a `doubt_about` it surely has some bias, however small.

    "auto" leaves k = 0 only on finding the marginal weights wrong, and a fit on features or a
    table of rare states is never exact.
    """
    if row.estimator.transform or row.score.weights is None or (row.candidates and row.n_step_pdis):
        return True
    fit = evidence.fits.get(MARGINAL_FIELDS[row.estimator.weight or "state_action"])
    return fit is not None and (fit.unseen_share is None or fit.unseen_share > SPARSE_SHARE)


def _bias_reasons(evidence: Evidence, row: Scored, shown: str, possible: str) -> list[str]:
    score, estimator = row.score, row.estimator
    if score.n < TOO_FEW_EPISODES:
        return [possible]
    error = score.std_error + evidence.model_rounding
    # The interval of a fitted model is stretched to its corrected value, but its point is not.
    if abs(score.offset) > (bias.CERTAIN_ERRORS + 1) * error:
        return [shown]
    gap, checker = evidence.gap(row), evidence.per_decision
    if gap is None or checker.size_reasons:
        # Without a model to stand in for it, weight that taming has cut is return left out.
        cut = estimator.transform and not estimator.model and score.weights
        lost = cut and evidence.overlap(cut).mean_reasons(GRAVE_GAP)
        return [shown if lost else possible]
    if gap.least > error:
        return [shown]
    allowance = bias.BIASED if gap.doubtful or _is_biased(evidence, row) else bias.UNBIASED
    bounded = gap.bound <= allowance * score.std_error + evidence.rounding
    if bounded and abs(score.offset) <= 2 * error:
        return [possible] if _sampling_reasons(evidence, evidence.reference(row)) else []
    return [possible]
