"""The target policy as a table: what it would do at each row of a log with state ids."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from estimators.arrays import Floats, Ints, centred, combine, encode
from estimators.data.policy import Listed
from estimators.nuisance.rows import representatives
from estimators.nuisance.steps import Steps

# Probabilities rounded to three decimals may add up to a little over 1.
ROUNDING = 0.02


@dataclass(frozen=True, eq=False)
class TargetTable:
    """A situation is a state together with the target's probabilities there.

    There is one a state unless the target looks at more than the state. `policy` has a row for
    each situation and a column for each action that the log tried; it is `complete` if no other
    probability of such an action is unknown. Where the target's choices cannot be listed, all
    actions count as one and the rows carry their ratios as `ratio`.
    """

    state: Ints
    action: Ints
    situation: Ints
    policy: csr_array
    complete: bool
    ratio: Floats | None = None


def list_target(steps: Steps, state: Ints) -> TargetTable:
    log = steps.log
    if log.continuous or log.action is None:
        return _unlisted(steps, state)
    tried = encode(log.action[steps.rows].astype(np.int64))
    if not isinstance(policy := steps.policy, Listed):
        return _recovered(steps, state, tried.codes) or _unlisted(steps, state)
    situation = combine(state, policy.kinds(steps.rows))
    if not policy.can_list(int(situation.max()) + 1):
        return _unlisted(steps, state)
    row, action, chance = policy.choices(steps.rows[representatives(situation)])
    known = np.isin(action, tried.labels)
    cells = row[known], np.searchsorted(tried.labels, action[known])
    table = csr_array((chance[known], cells), shape=(situation.max() + 1, len(tried.labels)))
    return TargetTable(state, tried.codes, situation, table, complete=True)


def _recovered(steps: Steps, state: Ints, action: Ints) -> TargetTable | None:
    """Piece the target together from the logged actions, if it depends on the state alone."""
    probability = steps.policy.prob[steps.rows].astype(np.float64)
    pair = combine(state, action)
    rows = representatives(pair)
    policy = csr_array((probability[rows], (state[rows], action[rows])))
    varies = np.abs(centred(probability, pair, steps.weight)).max() > 1e-6
    if varies or policy.sum(axis=1).max() > 1 + ROUNDING:
        return None
    return TargetTable(state, action, state, policy, complete=False)


def _unlisted(steps: Steps, state: Ints) -> TargetTable:
    nothing = csr_array((int(state.max()) + 1, 1), dtype=np.float64)
    return TargetTable(
        state, np.zeros_like(state), state, nothing, complete=False, ratio=steps.ratio
    )
