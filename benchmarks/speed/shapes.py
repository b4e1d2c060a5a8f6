"""Awkward logs beside an ordinary one of as many steps: very long episodes, and extreme weights.

Each is a round trip on 500,000 stored steps, and the ordinary log has 50 steps an episode. "Span"
is the largest episode's weight over the least, in powers of ten. A float32 reaches 38 below 1.
"""

from functools import partial
from itertools import product

import numpy as np

from benchmarks.clock import seconds
from benchmarks.options import Only, Scale, wanted
from benchmarks.served import post, serving, store
from benchmarks.tables import shown, table, times
from benchmarks.worlds.timed import make_data, without_states

STEPS, ORDINARY = 500_000, (50, 0.1)
MODELS = (
    "state_action_value_prediction",
    "state_marginal_importance_weight",
    "state_action_marginal_importance_weight",
)


def to_fit(data):
    return {name: values for name, values in data.items() if name not in MODELS}


# The estimator, and the columns that it is given.
WORKS = {
    "`snpdis`": ("snpdis", without_states),
    "`sm_sndr`": ("sm_sndr", without_states),
    "`sm_sndr`, fitted": ("sm_sndr", to_fit),
}


def log_of(size, steps, distance):
    return make_data(np.full(max(size // steps, 2), steps), distance)


def span(data):
    chances = data["evaluation_policy_action_dist"][np.arange(len(data["action"])), data["action"]]
    ratios = np.log10(chances / data["pscore"]).reshape(len(data["trajectory_length"]), -1)
    return np.ptp(ratios.sum(axis=1))


def round_trip(http, data, work, ci):
    estimator, columns = WORKS[work]
    body = {"dataset_id": store(http, columns(data)), "estimators": [estimator], "ci": ci}
    taken = seconds(partial(post, http, "/v1/estimates", json=body | {"random_state": 0}), most=5)
    http.delete(f"/v1/datasets/{body['dataset_id']}")
    return taken


def main(only: Only = None, scale: Scale = 1):
    row = table("Shape", "Span", "Work", "`ci`", "Time", "An ordinary log's", "Ratio")
    size = round(STEPS * scale)
    ordinary = log_of(size, *ORDINARY)
    shapes = {
        "5 long episodes": log_of(size, size // 5, 0.001),
        "wide weights": log_of(size, 500, 0.9),
    }
    with serving(max_direct_seconds=3600) as (_, http):
        for (shape, data), work, ci in product(shapes.items(), WORKS, ("auto", "bootstrap")):
            if wanted(f"{shape}, {work}, {ci}", only):
                own, usual = (round_trip(http, each, work, ci) for each in (data, ordinary))
                row(
                    shape,
                    f"{span(data):.0f}",
                    work,
                    ci,
                    shown(own),
                    shown(usual),
                    times(own / usual),
                )
