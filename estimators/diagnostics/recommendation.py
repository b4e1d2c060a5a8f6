"""Which of the estimates to quote: of the most reliable, the one of least expected error."""

from collections.abc import Sequence
from math import hypot, inf, isfinite, sqrt

from estimators.analyses.scoring import Scored
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.reasons import LEVELS, Verdict
from estimators.diagnostics.verdicts import doubt_about

# The least of many standard errors is mostly the luckiest, and its interval covers too little. So
# a kind of estimator that is usually worse must look better by these factors.
_PLAIN, _TRAJECTORY, _MAY_BE_BIASED, _NO_MODEL, _DIRECT = 3.0, 2.0, 1.4, 1.15, 1.1

_WHY = {
    "ok": "{name} passes every check{best}.",
    "caution": "No estimate passes every check. {name} needs only caution{best}.",
    "unreliable": "Every estimate is unreliable, so do not decide on this log. {name} has a"
    " value{best}.",
}


def recommend(
    evidence: Evidence, rows: Sequence[Scored], verdicts: Sequence[Verdict]
) -> tuple[str | None, str]:
    """An estimator's name, or None if none has a value, and the reason in a sentence."""
    pairs = zip(rows, verdicts, strict=True)
    valued = [(row, verdict.reliability) for row, verdict in pairs if isfinite(row.score.value)]
    if not valued:
        return None, "No estimator has a value on this log."
    level = min((level for _, level in valued), key=LEVELS.index)
    rivals = [row for row, reliability in valued if reliability == level]
    row, best = rivals[0], ""
    if len(rivals) > 1:
        row = min(rivals, key=lambda row: _expected_error(evidence, row, level == "ok"))
        best = f", and of the {len(rivals)} that do, its expected error is the least"
    return row.estimator.name, _WHY[level].format(name=row.estimator.name, best=best)


def _expected_error(evidence: Evidence, row: Scored, ok: bool) -> float:
    estimator, score = row.estimator, row.score
    # With one episode there is no error to compare, and the usual order decides.
    error, factor = score.std_error if score.n > 1 else 1.0, 1.0
    if score.weights is not None:
        # The standard error of collapsed weights is too small: at one episode, it is 0.
        size = max(evidence.overlap(score.weights).size, 0.5)
        error = hypot(error, sqrt(3) * evidence.spread / size)
    # A value that stands off from its corrected one may be biased by as much.
    error = hypot(error, score.offset)
    if doubt_about(evidence, row):
        error, factor = hypot(error, _likely_bias(evidence, row)), _MAY_BE_BIASED if ok else 1.0
    if estimator.weight is None:
        factor *= _DIRECT
    elif not estimator.normalised:
        factor *= _PLAIN
    factor *= _TRAJECTORY if estimator.weight == "trajectory" else 1.0
    factor *= 1.0 if estimator.model else _NO_MODEL
    return (error + evidence.rounding + 1e-300) * factor if isfinite(error) else inf


def _likely_bias(evidence: Evidence, row: Scored) -> float:
    gap = evidence.gap(row)
    # Marginal weights may well be right; a model, or a trade for variance, always has some bias.
    certain = row.score.weights is None or bool(row.estimator.transform)
    if gap is None:
        return 0.5 * evidence.spread * certain
    beyond, chance = abs(gap.value), 2 * gap.error
    shown = sqrt(max(beyond - chance, 0)) * sqrt(beyond + chance)
    return hypot(shown, gap.error * certain)
