"""Valid examples with one value made extreme. Generated bodies seldom get past the schema."""

import copy
import json

import pytest

from app.analyses import ANALYSES
from app.body import JSON
from app.errors import ServiceError
from app.execution import prepare
from estimators import Runner

EXTREMES = [0, -1, 5e-324, 1e-300, 1 - 2**-53, 1e30, 1e300, -1.7e308, 2**31, 2**63, "", None, []]


def places(node, path=()):
    """The path of each value, with the ends of each list, and `...` for all its items."""
    if path:
        yield path
    if isinstance(node, dict):
        for key, value in node.items():
            yield from places(value, (*path, key))
    elif isinstance(node, list) and node:
        yield (*path, ...)
        for index in (0, -1):
            yield from places(node[index], (*path, index))


def changed(body, path, value):
    node = body = copy.deepcopy(body)
    for key in path[:-1]:
        node = node[key]
    for key in range(len(node)) if path[-1] is ... else path[-1:]:
        node[key] = value
    return body


def cases(analysis):
    schema = analysis.request.model_json_schema()
    for example in schema["examples"]:
        body = {"random_state": 0} | example
        if "n_bootstrap_samples" in schema["properties"]:
            body["n_bootstrap_samples"] = 20
        for path in dict.fromkeys([*places(body), *zip(schema["properties"])]):
            yield from ((body, path, value) for value in EXTREMES)


def no_dataset(dataset_id):
    raise ServiceError(404, "dataset_not_found", "")


def check(analysis, body):
    try:
        prepared = prepare(analysis, json.dumps(body).encode(), JSON, no_dataset)
        reply = prepared.run(Runner()).model_dump_json()
    except ServiceError as error:
        assert error.problem.status < 500  # noqa: PT017
    else:
        analysis.result.model_validate_json(reply)


@pytest.mark.parametrize("analysis", ANALYSES, ids=lambda analysis: analysis.name)
def test_the_reply_is_a_refusal_or_fits_the_schema(analysis):
    for body, path, value in cases(analysis):
        check(analysis, changed(body, path, value))
