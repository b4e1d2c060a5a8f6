"""The Q̂ and ρ that a user would work out for a peer that takes them as given."""

import numpy as np
from scipy.sparse import csr_array


def counted_models(data, target):
    """From the undiscounted process that the log's counts describe, with all steps pooled.

    `target` has each state's chances. An action that a state never saw acts as its mean one.
    """
    state, lengths, (n_states, n_actions) = data["state"], data["trajectory_length"], target.shape
    pair, ends = state * n_actions + data["action"], np.cumsum(lengths) - 1
    counts = np.bincount(pair, minlength=target.size).reshape(target.shape)
    visits = np.maximum(counts.sum(axis=1), 1)
    unseen = (target * (counts == 0)).sum(axis=1)
    # Each row's share of its state's next step under the target.
    share = target.ravel()[pair] / counts.ravel()[pair] + (unseen / visits)[state]
    going = np.delete(np.arange(len(state)), ends)
    moves = csr_array((share[going], (state[going], state[going + 1])), (n_states, n_states))
    system = np.eye(n_states) - moves.toarray()
    v = np.linalg.solve(system, np.bincount(state, share * data["reward"], n_states))
    rho = np.linalg.solve(system.T, np.bincount(state[ends - lengths + 1], None, n_states)) / visits
    backup = data["reward"].copy()
    backup[going] += v[state[going + 1]]
    sums = np.bincount(pair, backup, target.size).reshape(target.shape)
    q = np.where(counts > 0, sums / np.maximum(counts, 1), (sums.sum(axis=1) / visits)[:, None])
    return {
        "state_action_value_prediction": q[state],
        "state_marginal_importance_weight": rho[state],
        "state_action_marginal_importance_weight": (rho * visits)[state] * share,
    }
