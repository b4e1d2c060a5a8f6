"""The analyses table. Each row yields a direct route, a job route and a command."""

from typing import Any

from app.analyses.comparisons import COMPARISONS
from app.analyses.distributions import DISTRIBUTIONS
from app.analyses.estimates import ESTIMATES
from app.analyses.expectations import EXPECTATIONS
from app.analyses.improvements import IMPROVEMENTS
from app.analyses.state_values import STATE_VALUES
from app.analysis import Analysis

ANALYSES: tuple[Analysis[Any], ...] = (
    ESTIMATES,
    COMPARISONS,
    DISTRIBUTIONS,
    STATE_VALUES,
    IMPROVEMENTS,
    EXPECTATIONS,
)


def analysis_named(name: str) -> Analysis[Any]:
    return next(each for each in ANALYSES if each.name == name)
