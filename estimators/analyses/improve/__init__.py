"""Off-policy Monte Carlo control."""

from estimators.analyses.improve.results import Improvement
from estimators.analyses.improve.task import improve

__all__ = ["Improvement", "improve"]
