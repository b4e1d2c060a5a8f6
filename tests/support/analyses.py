"""All six analyses of one log, as request bodies."""

import numpy as np

from tests.support.worlds import as_json

TARGET = "evaluation_policy_action_dist"


def bodies(data, **settings):
    """`data` has states and a whole target. Expectations take its rows as draws."""
    settings = {"random_state": 3, "n_bootstrap_samples": 300} | settings
    logged = as_json({name: data[name] for name in data if name != TARGET})
    draws = {name: data[name] for name in ("cluster_id", "sample_weight") if name in data}
    draws["target_density"] = data[TARGET][np.arange(len(data[TARGET])), data["action"]]
    draws |= {"value": data["reward"], "proposal_density": data["pscore"]}
    own = {
        "comparisons": {"data": logged, "policies": {"new": {TARGET: data[TARGET].tolist()}}},
        "expectations": {"data": as_json(draws)},
    }
    routes = ["estimates", "distributions", "state-values", "improvements", *own]
    return {route: own.get(route, {"data": as_json(data)}) | settings for route in routes}


def answers(http, data, **settings):
    found = {}
    for route, body in bodies(data, **settings).items():
        reply = http.post(f"/v1/{route}", json=body)
        assert reply.status_code == 200, reply.text
        found[route] = reply.json()
    return found
