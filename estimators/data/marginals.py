"""Both policies' chances of a coarser event than the logged action: this item in this slot,
whatever is above it, or any action of this group. They are supplied, or else worked out.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from estimators.arrays import Floats
from estimators.data.checks import SMALLEST_PSCORE
from estimators.data.policy import ByMarginal, Listed, Policy
from estimators.data.rankings import Ranked
from estimators.errors import DataError, missing
from estimators.fields import (
    GROUPS,
    LOGGER_DIST,
    LOGGER_MARGINAL,
    LOGGER_RULE,
    RULE,
    TARGET_MARGINAL,
)

Event = Literal["slot", "group"]
# Not yet worked out: a request is checked before its slow work.
Chances = Callable[[], Floats]


def marginals(policy: Policy, event: Event) -> tuple[Chances, Chances]:
    """The target's and the logger's, or an error that says what is lacking."""
    log = policy.log
    if event == "group" and policy.slates:
        raise DataError(GROUPS, "does not suit rankings: ask for sniips")
    # What is supplied is of slots or, where episodes have one step, of groups too.
    supplied = event == "slot" or log.episodes.horizon == 1
    own = _chances(policy, policy.marginal if supplied else None, event, TARGET_MARGINAL)
    given = policy.logged if isinstance(policy, ByMarginal) else log.marginal_pscore
    logged = _chances(log.logger, given if supplied else None, event, LOGGER_MARGINAL)
    return own, lambda: np.maximum(logged(), SMALLEST_PSCORE)


def with_marginal(policy: Policy, marginal: Floats | None, alone: bool) -> Policy:
    """With any that was supplied. Where that stands `alone`, or the logger's does, marginals are
    all that can be weighed.
    """
    log = policy.log
    listed = log.ranking or marginal is not None or log.marginal_pscore is not None
    slates = policy.slates or bool(listed and log.episodes.horizon > 1)
    policy = replace(policy, marginal=marginal, slates=slates)
    if not alone and (log.pscore is not None or log.marginal_pscore is None):
        return policy
    event: Event = "group" if log.groups and not slates else "slot"
    own, logged = (chances() for chances in marginals(policy, event))
    return ByMarginal(log, own, marginal=own, slates=slates, notes=policy.notes, logged=logged)


def has_marginals(policy: Policy, event: Event) -> bool:
    try:
        marginals(policy, event)
    except DataError:
        return False
    return True


def fills_slots_apart(policy: Policy) -> bool:
    """Whether the logger's chance of an item in a slot is the same whatever is above it."""
    pscore = policy.log.pscore
    return pscore is None or np.allclose(marginals(policy, "slot")[1](), pscore, 0.01, 0)


def _chances(policy: Policy | None, given: Floats | None, event: Event, field: str) -> Chances:
    if given is not None:
        return lambda: given
    whole = (
        f"{RULE} or its distribution"
        if field == TARGET_MARGINAL
        else f"{LOGGER_RULE} or {LOGGER_DIST}"
    )
    if event == "slot":
        if policy is None or (source := policy.slot_source) is None:
            raise missing(
                field,
                "is required: the chance of each logged item in its slot. It is worked out from"
                f" {whole}, where a list's scores are the same in all its slots",
            )
        return lambda: source.slot_prob
    if not isinstance(policy, Listed):
        raise missing(field, f"is required, as the chance of the action's group, or else {whole}")
    if (groups := policy.log.groups) is None:
        raise missing(GROUPS, "is required: the group of each action")
    possible = policy.possible()
    if (found := groups.of(possible)).min() < 0:
        code, labels = int(possible[found.argmin()]), policy.action_labels
        name = code if labels is None else repr(str(labels[code])[:80])
        raise missing(
            GROUPS, f"lacks action {name}: give the group of every action that may be taken"
        )
    return lambda: policy.chance_of_group(groups)


def ranked_cells(policy: Policy) -> int:
    """How many scores its marginals and the logger's are worked out from."""
    pairs = (policy, policy.marginal), (policy.log.logger, policy.log.marginal_pscore)
    return sum(each.cells for each, given in pairs if isinstance(each, Ranked) and given is None)
