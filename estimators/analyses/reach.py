"""The horizon of a question: the log that reaches it, and the logging policy's value there."""

from collections.abc import Sequence
from dataclasses import replace

from estimators.analyses.settings import Settings
from estimators.core.catalogue import CATALOGUE, Estimator
from estimators.core.formula import Evaluator, PolicyValue
from estimators.cost import Cost
from estimators.data.horizon import Ready, at_horizon
from estimators.data.log import Horizon, Log
from estimators.data.nuisances import Nuisances
from estimators.data.policy import ByLoggedAction, Policy, logging_policy
from estimators.errors import DataError, require
from estimators.fields import VALUES
from estimators.inference.methods import METHODS
from estimators.nuisance.checks import process_cost
from estimators.nuisance.folds import Folds
from estimators.nuisance.options import FitOptions
from estimators.nuisance.pipeline import fit_process
from estimators.nuisance.process.suiting import has_alike_steps, may_suit
from estimators.runner import Runner


def reaching(
    log: Log,
    policies: Sequence[Policy],
    named: Sequence[Estimator] | None,
    settings: Settings,
    beyond: bool = True,
) -> Ready:
    """The log and its policies at the horizon that was asked for. Only a mean can be had `beyond`
    the logged steps.
    """

    def suits(whole: Log, reached: bool) -> bool:
        plain = settings.confounding == 1 and all(map(reads_process, named or ()))
        asked = beyond and plain and all(takes_process(x, whole, settings) for x in policies)
        if not asked or _weighs_returns(settings):
            return False
        alike = (has_alike_steps(whole.with_rewards(each), settings.fit) for each in whole.rewards)
        # On features this quick test has false alarms, which may cost precision but no horizon.
        return (whole.state is None and not reached) or all(alike)

    require(
        gamma=(settings.horizon != "infinite" or settings.gamma < 1, 'be below 1 for "infinite"')
    )
    log, policies = at_horizon(log, policies, settings.horizon, suits)
    if log.outlook:
        past = "where the horizon lies past the logged steps"
        require(
            horizon=(beyond, "lie within the logged steps for a distribution or a risk"),
            ci=(not _weighs_returns(settings), f"not weigh whole returns {past}"),
            n_step_pdis=(settings.n_step_pdis == 0, f"be 0 {past}"),
            confounding=(settings.confounding == 1, f"be left out {past}"),
        )
    return log, policies


def _weighs_returns(settings: Settings) -> bool:
    return settings.ci in METHODS and METHODS[settings.ci].weighs_returns


def takes_process(policy: Policy, log: Log, settings: Settings) -> bool:
    """Whether the request leaves it to a model of the process, where the log's steps would do."""
    models = policy.nuisances
    own = models.has(VALUES) or models.has_marginals or settings.n_step_pdis != 0
    return not own and may_suit(log, settings.fit)


def reads_process(row: Estimator) -> bool:
    return row.weight is None or row.marginal


def check_reach(row: Estimator, policy: Policy) -> None:
    """Past the logged steps, only stationary weights or a fitted model say anything."""
    models = policy.nuisances
    if not reads_process(row):
        problem = f"lies past the logged steps, which {row.name} cannot reach: ask for sm_sndr"
        raise DataError("horizon", problem)
    if models.has_marginals and (row.weight is None or row.model != models.has(VALUES)):
        own = "sm_sndr" if models.has(VALUES) else "sm_snis"
        raise DataError("estimators", f"{row.name} does not suit the models given: ask for {own}")


def horizon_of(log: Log, settings: Settings) -> Horizon:
    return settings.horizon or log.outlook or log.episodes.horizon


def behavior_cost(log: Log, settings: Settings) -> Cost:
    return process_cost(log, settings.fit) * 0.3 if log.outlook else Cost()


def behavior_value(log: Log, settings: Settings, seed: int, runner: Runner) -> PolicyValue:
    """The log's own mean return or, where that stops short, the logging policy's by a model."""
    policy = logging_policy(log)
    if log.outlook is None:
        return Evaluator(policy, settings.gamma).named(CATALOGUE["tis"])
    models = Nuisances()
    if not log.has_states:
        discounts = policy.column * settings.gamma**log.episodes.step
        models = Nuisances(state_action_marginal_importance_weight=discounts)
    seen = replace(log, pscore=policy.column, action=None, pscore_fit=None)
    folds = Folds(ByLoggedAction(seen, policy.column, models), _without_action(settings), seed)
    fitted = fit_process(folds, settings.gamma, runner)
    return Evaluator(fitted, settings.gamma).named(CATALOGUE["sm_sndr"])


def _without_action(settings: Settings) -> FitOptions:
    """On its own log a policy needs no simulation: its backups are stable."""
    fit = settings.fit
    return replace(fit, value_method="ridge") if fit.value_method == "dynamics" else fit
