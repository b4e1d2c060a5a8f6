"""A request of each analysis, and a log that serves them all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.worlds.timed import make_data
from estimators import (
    compare,
    estimate,
    estimate_distributions,
    expectation,
    improve,
    make_draws,
    make_log,
    state_values,
)

TARGET = "evaluation_policy_pscore"
RESAMPLES = {"ci": "bootstrap", "n_bootstrap_samples": 1000}
POLICIES = ("a", "b", "c")


def compare_policies(columns, policies, **settings):
    shared = {name: columns[name] for name in columns.keys() - set(policies)}
    return compare(
        make_log(**shared), {name: {TARGET: columns[name]} for name in policies}, **settings
    )


def on_log(function):
    return lambda columns, **settings: function(make_log(**columns), **settings)


@dataclass(frozen=True)
class Work:
    title: str
    route: str
    command: str
    library: Callable
    fields: tuple
    settings: dict


LOGGED = ("trajectory_length", "action", "reward", "pscore")
STATES = (*LOGGED, "state", "evaluation_policy_action_dist")
MODELS = (*STATES, "state_action_value_prediction", "state_marginal_importance_weight")
FLAGSHIP = {"estimators": ["sm_sndr"], **RESAMPLES}
WORKS = [
    Work("`sm_sndr`", "estimates", "estimate", on_log(estimate), MODELS, FLAGSHIP),
    Work("`sm_sndr`, fitted", "estimates", "estimate", on_log(estimate), STATES, FLAGSHIP),
    Work(
        "3 policies",
        "comparisons",
        "compare",
        compare_policies,
        (*LOGGED, *POLICIES),
        {"policies": {name: {TARGET: name} for name in POLICIES}, **RESAMPLES},
    ),
    Work(
        "`cdf_sntis`",
        "distributions",
        "distribution",
        on_log(estimate_distributions),
        (*LOGGED, TARGET),
        {"estimators": ["cdf_sntis"], **RESAMPLES},
    ),
    Work(
        "state values",
        "state-values",
        "state-values",
        on_log(state_values),
        (*LOGGED, "state", TARGET),
        {},
    ),
    Work("improvement", "improvements", "improve", on_log(improve), (*LOGGED, "state"), RESAMPLES),
    Work(
        "expectation",
        "expectations",
        "expect",
        lambda columns, **settings: expectation(make_draws(**columns), **settings),
        ("value", "target_density", "proposal_density"),
        RESAMPLES,
    ),
]


def sizes(scale):
    """In steps. Both shapes need a multiple of 40."""
    return [40 * max(round(scale * size / 40), 5) for size in (1000, 100_000, 1_000_000)]


def all_columns(size, shape):
    """Episodes of 10 steps or, if unequal, one with a quarter of the log and the rest of 1 or 9."""
    lengths = [10] * (size // 10) if shape == "equal" else [size // 4] + [1, 9] * (size * 3 // 40)
    data = make_data(lengths, n_actions=4)
    target = data["evaluation_policy_action_dist"][np.arange(size), data["action"]]
    mixed = {
        name: data["pscore"] + (target - data["pscore"]) / (i + 1)
        for i, name in enumerate(POLICIES)
    }
    draws = {"value": data["reward"], "target_density": target, "proposal_density": data["pscore"]}
    return data | mixed | draws | {TARGET: target}
