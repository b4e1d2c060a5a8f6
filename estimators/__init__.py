"""Off-policy evaluation as pure functions on NumPy arrays.

>>> log = make_log(step_per_trajectory=1, reward=[1, 0], pscore=[0.5, 0.5],
...                evaluation_policy_pscore=[0.8, 0.2])
>>> estimate(log, ["snpdis"])["snpdis"].value
0.8

These names are the library's surface. The service uses only them and the modules beside this file.
"""

from estimators.analyses.compare.analysis import compare, plan_comparison
from estimators.analyses.compare.criteria import Criteria
from estimators.analyses.compare.results import Comparison, RankBy
from estimators.analyses.distribution.analysis import (
    Asked,
    estimate_distributions,
    plan_distributions,
)
from estimators.analyses.distribution.results import Distributions
from estimators.analyses.estimate import Estimate
from estimators.analyses.expectation import (
    ExpectationMethod,
    Expectations,
    expectation,
    plan_expectation,
)
from estimators.analyses.improve.analysis import improve, plan_improvement
from estimators.analyses.improve.results import HOLDOUT, Improvement
from estimators.analyses.preparation import fields_read
from estimators.analyses.settings import MOST_HORIZON, Auto, Settings
from estimators.analyses.state_values.analysis import plan_state_values, state_values
from estimators.analyses.state_values.results import (
    FORMAT_VERSIONS,
    OTHER_VERSION,
    Checkpoint,
    StateValues,
)
from estimators.analyses.task import Task, seed_or_drawn
from estimators.analyses.value import Evaluation, estimate, plan_estimate
from estimators.core.catalogue import CATALOGUE, CDF_ESTIMATORS, Estimator
from estimators.core.formula import Evaluator
from estimators.core.statistic import Statistic, stack
from estimators.core.terms import Mean
from estimators.core.visits.visits import Visit
from estimators.data.checks import LARGEST
from estimators.data.draws import make_draws
from estimators.data.features import indicators
from estimators.data.grouping import Grouping, by_id
from estimators.data.kernels import Kernel
from estimators.data.lists import Lists
from estimators.data.log import Log
from estimators.data.metrics import MOST_METRICS, Direction, with_segments
from estimators.data.policy import Policy
from estimators.data.validation import make_log, make_policy
from estimators.diagnostics.calibration import FITS, misfits
from estimators.diagnostics.dependence import seem_clustered
from estimators.diagnostics.rules import LEVELS
from estimators.diagnostics.wording import REASONS
from estimators.errors import DataError
from estimators.inference.infer import infer
from estimators.inference.interval import MOST_CONFOUNDING, RESAMPLES, SMALLEST_ALPHA
from estimators.inference.methods import METHODS
from estimators.nuisance.options import (
    AlmSetting,
    FeatureKind,
    FitOptions,
    ValueMethod,
    WeightMethod,
)
from estimators.runner import Runner

__all__ = [
    "CATALOGUE",
    "CDF_ESTIMATORS",
    "FITS",
    "FORMAT_VERSIONS",
    "HOLDOUT",
    "LARGEST",
    "LEVELS",
    "METHODS",
    "MOST_CONFOUNDING",
    "MOST_HORIZON",
    "MOST_METRICS",
    "OTHER_VERSION",
    "REASONS",
    "RESAMPLES",
    "SMALLEST_ALPHA",
    "AlmSetting",
    "Asked",
    "Auto",
    "Checkpoint",
    "Comparison",
    "Criteria",
    "DataError",
    "Direction",
    "Distributions",
    "Estimate",
    "Estimator",
    "Evaluation",
    "Evaluator",
    "ExpectationMethod",
    "Expectations",
    "FeatureKind",
    "FitOptions",
    "Grouping",
    "Improvement",
    "Kernel",
    "Lists",
    "Log",
    "Mean",
    "Policy",
    "RankBy",
    "Runner",
    "Settings",
    "StateValues",
    "Statistic",
    "Task",
    "ValueMethod",
    "Visit",
    "WeightMethod",
    "by_id",
    "compare",
    "estimate",
    "estimate_distributions",
    "expectation",
    "fields_read",
    "improve",
    "indicators",
    "infer",
    "make_draws",
    "make_log",
    "make_policy",
    "misfits",
    "plan_comparison",
    "plan_distributions",
    "plan_estimate",
    "plan_expectation",
    "plan_improvement",
    "plan_state_values",
    "seed_or_drawn",
    "seem_clustered",
    "stack",
    "state_values",
    "with_segments",
]
