"""A cross-fitted model of the distribution of the target's return."""

from estimators.arrays import Floats
from estimators.core.cdf.models import Model
from estimators.core.cdf.support import Support
from estimators.data.nuisances import FitReport
from estimators.data.policy import Policy
from estimators.nuisance.crossfit import crossfit
from estimators.nuisance.folds import Folds
from estimators.nuisance.learners import choose
from estimators.nuisance.options import FitOptions
from estimators.nuisance.return_model.task import ReturnTask
from estimators.runner import Runner


def fit_model(
    policy: Policy,
    support: Support,
    log_weights: Floats,
    options: FitOptions,
    seed: int,
    runner: Runner,
) -> tuple[Model, FitReport]:
    """The model, and how it was fitted. Some episode must have a weight above 0."""
    task = ReturnTask(Folds(policy, options, seed), support, log_weights)
    scored, report = crossfit(choose("return_model", policy.log, options).load(), task, runner)
    return scored.model, report
