"""Which of the estimators that can run are shown when a request names none."""

from collections.abc import Sequence

from estimators.core.catalogue import Estimator
from estimators.core.slates import rewards_whole_lists
from estimators.data.policy import Policy


def is_apt(row: Estimator, policy: Policy) -> bool:
    """Whether the log is of the kind that the row is for. Any may still be asked for by name."""
    log = policy.log
    if policy.slates:
        # No state holds the items above, and a list's reward belongs to no one slot.
        by_slot = row.weight in ("slot", "per_decision") and rewards_whole_lists(log)
        return not (by_slot or row.marginal or (row.weight is None and log.has_states))
    return row.weight not in ("slot", "slot_sum")


def telling(rows: Sequence[Estimator], policy: Policy) -> list[Estimator]:
    """Without those that repeat another, or are only a noisier form of it. Inputs that the first
    release took keep every row, since programs look rows up by name.
    """
    log, logger = policy.log, policy.log.logger
    newer = policy.described or policy.slates or log.logger_pscores is not None
    if not (newer or (logger and logger.described) or any(row.coarse for row in rows)):
        return list(rows)
    one_step = log.episodes.horizon == 1 and not policy.nuisances.has_marginals

    def tells(row: Estimator) -> bool:
        if row.coarse or row.transform or row.name in ("dm", "pdis"):
            return not (row.name == "pdis" and policy.slates)
        return row.normalised and not (one_step and (row.marginal or row.whole))

    return [row for row in rows if tells(row)] or list(rows)
