"""What a log's fields say of how its actions were chosen: the offer, the groups and the loggers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.data import checks
from estimators.data.described import described
from estimators.data.groups import read_groups
from estimators.data.log import Log
from estimators.data.mixture import balanced, own_pscore, read_pscores
from estimators.data.offers import make_offer, read_action_lists
from estimators.data.policy import Listed, Stochastic, Values
from estimators.data.rankings import first_repeat
from estimators.data.scored import Chooser
from estimators.errors import DataError
from estimators.fields import CANDIDATES, EACH_LOGGER, GROUPS, LOGGER_RULE, Q_MATRIX
from estimators.lazy import picked, vector


def settled(log: Log, given: Mapping[str, Any], width: int | None) -> Log:
    """`log` has every row that was given. `width` is that of the target's matrix, if it has one."""
    assert log.given is not None
    if CANDIDATES in given:
        lists, actions = read_action_lists(CANDIDATES, given[CANDIDATES], log.given.actions)
        arranged = replace(log.given, actions=actions)
        offer = make_offer(lists, arranged, log.episodes, log.need("action", CANDIDATES))
        log = replace(log, given=arranged, action_labels=actions.labels, offer=offer)
    if GROUPS in given:
        assert log.given is not None
        width = width if log.pscore_dist is None else log.pscore_dist.shape[1]
        log = replace(log, groups=read_groups(given[GROUPS], log.given.actions, log.offer, width))
    log = _with_logger(_with_ranking(log, given.get("ranking")), given.get(LOGGER_RULE))
    return _with_mixture(log, given[EACH_LOGGER]) if EACH_LOGGER in given else log


def _with_ranking(log: Log, ranking: Any) -> Log:
    assert log.given is not None
    if ranking not in (None, True, False):
        raise DataError("ranking", "must be true or false")
    action = log.action if ranking and not log.continuous else None
    if action is not None and (row := first_repeat(log.episodes, action)) is not None:
        problem = f"{log.given.actions.name(action[row])} comes twice in one ranking"
        problem += ". If an item may, leave ranking out"
        raise DataError("action", problem, int(log.given.origin[row]))
    return replace(log, ranking=None if ranking is None else bool(ranking))


def _with_logger(log: Log, description: Any) -> Log:
    if description is None:
        if log.pscore_dist is not None:
            return replace(log, logger=Stochastic(log, log.pscore_dist))
        return replace(log, logger=_uniform_logger(log)) if log.groups else log
    assert log.given is not None
    logger = described(log, LOGGER_RULE, description)
    if logger.smoothed:
        raise DataError(LOGGER_RULE, "never explores, so it has no density. Give mean and std")
    pscore = logger.prob
    if pscore[row := int(pscore.argmin())] < checks.SMALLEST_PSCORE:
        problem = "gives no chance to the action that was taken, so it did not make this log"
        raise DataError(LOGGER_RULE, problem, int(log.given.origin[row]))
    _check_agreement(log, pscore, LOGGER_RULE)
    ranking = True if logger.slates else log.ranking
    return replace(log, pscore=pscore, logger=logger, ranking=ranking)


def _uniform_logger(log: Log) -> Listed | None:
    """A logger that gave each logged action the chance of one in so many is taken to be uniform."""
    if log.pscore is None or log.groups is None or (log.episodes.horizon > 1 and log.ranking):
        return None
    sizes = log.offer.lists.lengths[log.offer.which] if log.offer else len(log.groups.actions)
    if not np.allclose(log.pscore * sizes, 1, 0, 1e-4):
        return None
    listed = None if log.offer or log.groups.complete else log.groups.actions
    if listed is not None and log.action_labels is not None:
        listed = log.action_labels[listed]
    policy = Chooser(replace(log, ranking=False), LOGGER_RULE, listed).uniform()
    assert isinstance(policy, Listed)
    return policy


def _with_mixture(log: Log, given: Any) -> Log:
    assert log.given is not None
    pscores = read_pscores(given, log.design, log.continuous, log.given.n_rows)[log.given.origin]
    _check_agreement(log, own_pscore(log.design, pscores, log.given.origin), EACH_LOGGER)
    # One logger's distribution says nothing of what the others tried.
    pscore = np.maximum(balanced(log.design, pscores), checks.SMALLEST_PSCORE)
    return replace(log, pscore=pscore, logger_pscores=pscores, pscore_dist=None)


def _check_agreement(log: Log, pscore: Floats, field: str) -> None:
    """A recorded `pscore` is a check on the other field, up to rounding."""
    assert log.given is not None
    if log.pscore is None or not (off := _differ(log.pscore, pscore)).any():
        return
    row = int(off.argmax())
    raise DataError(
        field,
        f"gives the logged action a chance of {pscore[row]:.4g}, but pscore says"
        f" {log.pscore[row]:.4g}. Mend the one that is wrong, or set pscore to null",
        int(log.given.origin[row]),
    )


def _differ(recorded: Floats, exact: Floats) -> Bools:
    """By more than rounded scores, or the decimals that were recorded, explain. In a large
    catalogue all chances are small, so no fixed gap will do.
    """
    gaps = np.abs(recorded - exact)
    off = gaps > np.minimum(0.05 * exact, 0.01 * exact + 0.005)
    for decimals in range(2, 9) if off.any() else ():
        rounded = np.isclose(recorded, recorded.round(decimals), checks.ROUNDING, 0)
        off &= ~(rounded & (gaps <= 0.501 * 0.1**decimals))
    return np.asarray(off)


def follows_offer(log: Log, q: Floats) -> bool:
    """Whether a matrix of Q̂ has a column for each candidate, and not for each action."""
    return log.offer is not None and q.shape[1] == log.offer.lists.width


def expected_on_offer(policy: Listed, q: Floats) -> Values:
    offer, given = policy.log.offer, policy.log.given
    assert offer is not None
    assert given is not None

    def mean(run: slice) -> Floats:
        rows = np.arange(*run.indices(len(q)))
        at, action, chance = policy.choices(rows)
        place = offer.lists[offer.which[rows]].place(at, action)
        if place.min() < 0:
            problem = f"follows the {CANDIDATES}, but the target takes an action outside them"
            raise DataError(Q_MATRIX, problem, int(given.origin[rows[at[place.argmin()]]]))
        return np.asarray(np.bincount(at, chance * q[rows[at], place], len(rows)), dtype=np.float64)

    return Values(picked(q, offer.place), vector(mean, *q.shape))
