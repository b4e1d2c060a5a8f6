"""Frequencies by state and step, shrunk to those by state, and those to the overall ones."""

from estimators.arrays import Floats, combine
from estimators.nuisance.crossfit import Fitted
from estimators.nuisance.propensity.task import PropensityTask, best_of
from estimators.runner import Runner

PRIOR_ROWS = (0.25, 1.0, 4.0, 16.0, 64.0, 256.0, 4096.0, 1e9)


def learn(task: PropensityTask, runner: Runner) -> Fitted[Floats]:
    pscore, state = task.baseline, task.folds.state
    for done, group in enumerate([state, combine(state, task.log.episodes.step)]):
        runner.progress(done / 2)
        hits, visits = task.counts(task.action, group)
        pscore = best_of(((hits + n * pscore) / (visits + n) for n in PRIOR_ROWS), task.weight)
    details = "shrunk frequencies by state and step"
    return Fitted(pscore, "tabular", details, task.folds.unseen_share)
