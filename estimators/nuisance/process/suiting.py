"""Whether a log's own horizon is better reached by a model of the process than step by step."""

from estimators.data.log import Log
from estimators.nuisance.learners import can_simulate, is_tabular
from estimators.nuisance.options import FitOptions
from estimators.nuisance.steps import modelled_horizon

# On shorter episodes a few ratios reach the end, and assume less.
LEAST_HORIZON = 10


def may_suit(log: Log, options: FitOptions) -> bool:
    """As far as the request shows. A caller who names a model of each step gets that model."""
    if log.outlook is not None or options.value_method == "dynamics":
        return True
    named = options.weight_method not in ("auto", "tabular") or options.weight_penalty is not None
    if named or options.pool_steps is False or modelled_horizon(log.design) < LEAST_HORIZON:
        return False
    if is_tabular(log, options.value_method):
        return True
    return options.weight_method == "auto" and can_simulate(log, options)
