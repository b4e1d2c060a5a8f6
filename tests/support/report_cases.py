"""Requests for every analysis, from the everyday to the awkward, and their reports."""

from functools import cache

import numpy as np

from app.analyses import ANALYSES
from app.execution import prepare_document
from app.reports.page import render_report
from estimators import Runner
from tests.support.contests import greedy
from tests.support.worlds import random_world

MARKUP = "<script>document.title='ran'</script>"
AWKWARD = [MARKUP, "$x^$ & {{ 7*7 }}", '"><img src=x>', "W" * 200, "方針 \u202egnirts\n", "</pre>"]
DIST = "evaluation_policy_action_dist"


def log(n=1000, distance=0.3, horizon=6, n_states=8, scale=1.0, shift=0.0):
    world = random_world(4, n_states=n_states, horizon=horizon)
    data = world.with_target(greedy(world, distance)).sample(np.random.default_rng(0), n, False)
    return data | {"reward": data["reward"] * scale + shift}


def named(data):
    """The same log with awkward names for its states, actions and episodes."""
    lengths = data.pop("trajectory_length")
    return data | {
        "state": [f"{AWKWARD[s % 6]}{s}" for s in data["state"]],
        "action": [AWKWARD[a] for a in data["action"]],
        "action_labels": AWKWARD[:3],
        "trajectory_id": [f"{MARKUP}{i}" for i in np.repeat(np.arange(len(lengths)), lengths)],
    }


def contest(names, distances, **options):
    data, world = log(**options), random_world(4, n_states=8, horizon=6)
    del data[DIST]
    states = data.pop("state")
    targets = [greedy(world, abs(distance), np.sign(distance)) for distance in distances]
    policies = {name: {DIST: target[states]} for name, target in zip(names, targets, strict=True)}
    return {"data": data, "policies": policies}


def fitted_contest(names, distances):
    request = contest(names, distances)
    request["data"]["state"] = log()["state"]
    return request


def scorecard():
    request = contest(AWKWARD[:3], [0.3, 0.15, -0.2], horizon=1, n=3000)
    reward = request["data"].pop("reward")
    request["data"]["segment"] = [AWKWARD[3 + i % 3] for i in range(len(reward))]
    guardrail = {"reward": reward**2, "direction": "lower", "max_harm": 0.02}
    metrics = {"gain": {"reward": reward}, MARKUP: guardrail}
    return request | {"metrics": metrics, "baseline": AWKWARD[1], "target_lift": 0.01}


def draws(shift=0.5, scale=1.0):
    z = np.random.default_rng(0).standard_normal(2000)
    densities = {"log_target_density": -((z - shift) ** 2) / 2, "log_proposal_density": -(z**2) / 2}
    return {"data": densities | {"value": z * scale}}


def _for_logs(analysis):
    points = {"ci": None}
    nothing = {"evaluation_policy_pscore": np.zeros(6000), DIST: None}
    return {
        (analysis, "plain"): lambda: {"data": log()},
        (analysis, "points"): lambda: {"data": log()} | points,
        (analysis, "thin"): lambda: {"data": log(60, 0.9, 30)},
        (analysis, "no overlap"): lambda: {"data": log() | nothing},
        (analysis, "fewest"): lambda: {"data": log(2 if analysis == "improvements" else 1)},
        (analysis, "huge"): lambda: {"data": log(scale=1e99)},
        (analysis, "tiny"): lambda: {"data": log(scale=1e-300)},
        (analysis, "constant"): lambda: {"data": log(scale=0, shift=1)},
        (analysis, "offset"): lambda: {"data": log(scale=1e-3, shift=1e7)},
        (analysis, "names"): lambda: {"data": named(log())},
    }


_SPREAD = [0.3, 0.15, 0.01, -0.2, 0.95, -0.4]
_NAMES = ["bold", "gentle", "tweak", "thrifty", "radical", "minimal"]
_WORSE = ["thrifty", "minimal"], [-0.3, -0.4]
_MANY = [f"policy {i}" for i in range(120)]
_TRUTH = {"true_values": dict(zip(_NAMES, [3.9, 3.6, 3.3, 3.0, 5.0, 2.7], strict=True))}
_AUTO = {"estimators": ["sm_sndr", "clipped_is", "tis"], "n_step_pdis": "auto"}

CASES = {
    **_for_logs("estimates"),
    **_for_logs("distributions"),
    **_for_logs("state-values"),
    **_for_logs("improvements"),
    ("estimates", "auto"): lambda: {"data": log(horizon=12)} | _AUTO,
    ("estimates", "bandit"): lambda: {"data": log(horizon=1)},
    ("distributions", "costs"): lambda: {"data": log(), "direction": "lower"},
    ("state-values", "long"): lambda: {"data": log(3000, n_states=150)},
    ("improvements", "short"): lambda: {"data": log(2000, horizon=2)},
    ("improvements", "long"): lambda: {"data": log(3000, n_states=150)},
    ("comparisons", "plain"): lambda: contest(_NAMES, _SPREAD) | _TRUTH,
    ("comparisons", "points"): lambda: contest(_NAMES, _SPREAD) | {"ci": None},
    ("comparisons", "cvar"): lambda: contest(_NAMES, _SPREAD) | {"rank_by": "cvar"},
    ("comparisons", "fewest"): lambda: contest(_NAMES, _SPREAD, n=1),
    ("comparisons", "huge"): lambda: contest(_NAMES, _SPREAD, scale=1e99) | _TRUTH,
    ("comparisons", "constant"): lambda: contest(_NAMES, _SPREAD, scale=0),
    ("comparisons", "names"): lambda: contest(AWKWARD, _SPREAD),
    ("comparisons", "fitted"): lambda: fitted_contest(AWKWARD[:2], _SPREAD[:2]),
    ("comparisons", "long"): lambda: contest(_MANY, np.linspace(-0.3, 0.3, 120), n=300),
    ("comparisons", "worse"): lambda: contest(["thrifty"], [-0.3]),
    ("comparisons", "worse by cvar"): lambda: contest(*_WORSE) | {"rank_by": "cvar"},
    ("comparisons", "worse by quantile"): lambda: contest(*_WORSE) | {"rank_by": "quantile"},
    ("comparisons", "scorecard"): scorecard,
    ("comparisons", "level"): lambda: contest(["same", "thrifty"], [0, -0.3]),
    ("expectations", "plain"): draws,
    ("expectations", "points"): lambda: draws() | {"ci": None},
    ("expectations", "thin"): lambda: draws(shift=6),
    ("expectations", "huge"): lambda: draws(scale=1e99),
}


@cache
def answer(name, case):
    """The JSON result, and the settings that reproduce it."""
    analysis = next(row for row in ANALYSES if row.name == name)
    request = CASES[name, case]() | {"random_state": 77}
    if "n_bootstrap_samples" in analysis.request.model_fields:
        request["n_bootstrap_samples"] = 1000
    prepared = prepare_document(analysis, request, None)
    return prepared.run(Runner()).model_dump(mode="json"), prepared.settings


def page(name, case):
    return render_report(name, *answer(name, case))
