"""Off-policy evaluation as pure functions on NumPy arrays.

>>> log = make_log(step_per_trajectory=1, reward=[1, 0], pscore=[0.5, 0.5],
...                evaluation_policy_pscore=[0.8, 0.2])
>>> estimate(log, ["snpdis"])["snpdis"].value
0.8
"""

from estimators.analyses.settings import Settings
from estimators.analyses.value import Estimate, Evaluation, estimate
from estimators.core.catalogue import CATALOGUE
from estimators.data.log import Log
from estimators.data.validation import make_log
from estimators.errors import DataError
from estimators.nuisance import FitOptions
from estimators.runner import Runner

__all__ = [
    "CATALOGUE",
    "DataError",
    "Estimate",
    "Evaluation",
    "FitOptions",
    "Log",
    "Runner",
    "Settings",
    "estimate",
    "make_log",
]
