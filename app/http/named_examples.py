"""The examples of the API's own page, by name: each request's inline ones, and one on a dataset."""

from typing import Any

from app.examples import EXAMPLES

Json = dict[str, Any]

_CLINIC = {"dataset_id": "example-clinic", "random_state": 0}
_AGGRESSIVE = {"data": {"reward": "reward", "evaluation_policy_action": "aggressive"}}
_DRAWS = {"value": "revenue", "target_density": "bought", "proposal_density": "propensity"}
_HOW = (
    "Put in your own dataset's id or name, and the names of its columns. To run it as it stands,"
    " first open that example on the page at `/`, which stores its log."
)

# In the order of the request's own examples.
_INLINE = {
    "estimates": ["Two episodes of two steps", "With your own models"],
    "comparisons": [
        "Two policies on a bandit log",
        "Ranked by CVaR, and scored against the truth",
        "A scorecard with a guardrail and segments",
    ],
    "distributions": ["The worst quarter of a bandit log", "With your own model of the return"],
    "state-values": ["Four episodes over two states"],
    "improvements": ["A bandit log of two states"],
    "expectations": ["Eight draws from a uniform proposal"],
}
_STORED: dict[str, dict[str, Json]] = {
    "estimates": {
        "columns that have the fields' names": _CLINIC,
        "columns of other names": _CLINIC | _AGGRESSIVE,
    },
    "comparisons": {example.title: example.request for example in EXAMPLES.values()},
    "distributions": {"the patients who do worst": _CLINIC | {"levels": [0.1, 0.25]}},
    "state-values": {"the clinic's three states": _CLINIC},
    "improvements": {"a treatment for each state": _CLINIC},
    "expectations": {
        "the mean order, were every offer shown alike": {
            "dataset_id": "example-offers",
            "data": _DRAWS,
        }
    },
}


def named_examples(analysis: str, inline: list[Json]) -> Json:
    """The inline ones come first, since they run on an empty service."""
    names = zip(_INLINE[analysis], inline, strict=True)
    return {f"Inline: {name}": {"value": body} for name, body in names} | {
        f"Dataset: {name}": {"description": _HOW, "value": body}
        for name, body in _STORED[analysis].items()
    }
