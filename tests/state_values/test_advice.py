"""An explanation advises only what its own route offers."""

import re

import pytest

from app.analyses.distributions import DistributionsRequest
from app.analyses.expectations import ExpectationsRequest
from app.analyses.improvements import ImprovementsRequest
from app.analyses.state_values import StateValuesRequest
from estimators import REASONS
from estimators.analyses.distribution.analysis import WORDING as DISTRIBUTIONS
from estimators.analyses.expectation import WORDING as EXPECTATIONS
from estimators.analyses.improve.analysis import WORDING as IMPROVEMENTS
from estimators.analyses.state_values.analysis import WORDING as STATE_VALUES
from estimators.diagnostics.wording import explain

OF_WEIGHTS = [
    *("no_overlap", "too_few_episodes", "few_episodes", "dominant_episode", "collapsed_weights"),
    *("low_effective_sample_size", "heavy_tail", "rare_outcomes", "no_variation"),
]
OF_POLICIES = [*OF_WEIGHTS, "invalid_weights", "mean_weight_off"]
BOUNDED = "betting|empirical_likelihood"
ROUTES = {
    "state-values": (StateValuesRequest, STATE_VALUES, OF_POLICIES, "jackknife|marginal"),
    "distributions": (
        DistributionsRequest,
        DISTRIBUTIONS,
        OF_POLICIES,
        "jackknife|marginal",
    ),
    "improvements": (ImprovementsRequest, IMPROVEMENTS, OF_POLICIES, "evaluate a target"),
    "expectations": (ExpectationsRequest, EXPECTATIONS, OF_WEIGHTS, "episode|pscore|policy"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_no_message_names_a_remedy_of_another_route(http, route):
    request, messages, codes, foreign = ROUTES[route]
    assert messages.keys() <= REASONS.keys()
    for row in explain([*codes, *messages], own=messages):
        assert not re.search(f"{BOUNDED}|{foreign}", row.message), row.code
    example = request.model_json_schema()["examples"][0]
    given = http.post(f"/v1/{route}", json=example).json()["explanations"]
    assert given
    assert given == list(map(vars, explain((row["code"] for row in given), own=messages)))
