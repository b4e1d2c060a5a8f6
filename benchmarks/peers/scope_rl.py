"""SCOPE-RL's estimators, under our names for them."""

import numpy as np
from scope_rl.ope import discrete
from scope_rl.ope.discrete.marginal_estimators import StateMarginalDM

from benchmarks.peers.calls import answer, time_of

DIST, Q = "evaluation_policy_action_dist", "state_action_value_prediction"
CLASSES = {
    "dm": discrete.DirectMethod,
    "sm_dm": StateMarginalDM,
    "tis": discrete.TrajectoryWiseImportanceSampling,
    "sntis": discrete.SelfNormalizedTIS,
    "pdis": discrete.PerDecisionImportanceSampling,
    "snpdis": discrete.SelfNormalizedPDIS,
    "dr": discrete.DoublyRobust,
    "sndr": discrete.SelfNormalizedDR,
    "drl": discrete.DoubleReinforcementLearning,
    "cdf_sntis": discrete.CumulativeDistributionSNTIS,
} | {
    f"{prefix}_{suffix}": getattr(discrete, stem + suffix.upper())
    for prefix, stem in {"sm": "StateMarginal", "sam": "StateActionMarginal"}.items()
    for suffix in ("is", "snis", "dr", "sndr")
}


def arguments_of(fields, gamma):
    """It needs equal lengths, so short episodes go on with a sure action that earns nothing."""
    fields = dict(fields)
    lengths = fields.pop("trajectory_length")
    steps = int(lengths.max())
    logged = (np.arange(steps) < lengths[:, None]).ravel()
    padding = {"action": 0, "reward": 0, Q: 0, DIST: np.eye(fields[DIST].shape[1])[0]}
    arrays = {}
    for name, column in fields.items():
        arrays[name] = np.full((len(logged), *column.shape[1:]), padding.get(name, 1), column.dtype)
        arrays[name][logged] = column
    start = (arrays[DIST][::steps] * arrays[Q][::steps]).sum(axis=1)
    settings = {"step_per_trajectory": steps, "n_step_pdis": 0, "gamma": gamma}
    return arrays | settings | {"initial_state_value_prediction": start}


def answers(fields, names, gamma):
    arguments = arguments_of(fields, gamma)
    return {name: answer(CLASSES[name](), arguments) for name in names}


def seconds(fields, names, method):
    arguments = arguments_of(fields, 0.99) | {"random_state": 1, "n_bootstrap_samples": 10_000}
    arguments["reward_scale"] = np.linspace(0, arguments["step_per_trajectory"], 1000)
    return time_of([CLASSES[name]() for name in names], method, arguments)
