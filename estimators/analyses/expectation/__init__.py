"""Plain importance sampling."""

from estimators.analyses.expectation.draws import make_draws
from estimators.analyses.expectation.results import Expectations
from estimators.analyses.expectation.task import expectation

__all__ = ["Expectations", "expectation", "make_draws"]
