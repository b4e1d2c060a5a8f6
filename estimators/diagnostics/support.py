"""What single steps say of the log's support, and of `pscore`."""

from estimators.core.formula import Evaluator
from estimators.core.support import Support
from estimators.data.policy import Deterministic
from estimators.diagnostics.balance import imbalance_z
from estimators.diagnostics.calibration import misread_pscore_z
from estimators.diagnostics.dropout import dropout_findings
from estimators.diagnostics.overlap import harmless_gap
from estimators.diagnostics.rules import GRAVE_SHARE, Findings
from estimators.diagnostics.switchback import switchback_findings


def support_findings(support: Support, n_episodes: int, n_units: int) -> Findings:
    length, gap = support.steps / n_episodes, support.mean_ratio - 1
    untried = support.untried / n_episodes  # About the share of episodes that leave the support.
    found = {"untried_share": untried, "untried_z": untried * n_units**0.5}
    if abs(gap) * length > harmless_gap(n_units, length):
        z = abs(gap) / support.mean_ratio_error
        if gap < 0:
            found |= {"shortfall_z": z, "grave_shortfall_z": z * (-gap * length > GRAVE_SHARE)}
        else:
            found |= {"excess_z": z, "grave_gap_z": z * (gap > GRAVE_SHARE)}
    return found


def input_faults(evaluator: Evaluator) -> Findings:
    """Signs that a column does not mean what the weights take it to, which spoils them all."""
    return {
        "action_offset": action_offset(evaluator),
        "misread_pscore_z": misread_pscore_z(evaluator.log),
        "imbalance_z": imbalance_z(evaluator.policy, evaluator.returns),
        **switchback_findings(evaluator.log, evaluator.returns),
        **dropout_findings(evaluator.log),
    }


def action_offset(evaluator: Evaluator) -> int:
    """1 where the target seems to count its actions from 1 and the log from 0; −1 the other way."""
    policy = evaluator.policy
    if not (isinstance(policy, Deterministic) and evaluator.support.unexplained):
        return 0
    if policy.action_labels is not None:
        return 0
    logged, own = ((int(ids.min()), int(ids.max())) for ids in (policy.action, policy.column))
    if logged[0] == 0 < own[0] and own[1] == logged[1] + 1:
        return 1
    return -(own[0] == 0 and logged[0] == 1 and own[1] < logged[1])
