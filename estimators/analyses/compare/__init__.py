"""Many policies on one log: which is best, and does it beat the logging policy?"""

from estimators.analyses.compare.results import Comparison, RankedPolicy
from estimators.analyses.compare.task import compare

__all__ = ["Comparison", "RankedPolicy", "compare"]
