"""Whether several loggers met the same contexts and rewards, as balanced weights assume."""

import numpy as np

from estimators.arrays import Floats
from estimators.data.log import Log
from estimators.data.mixture import authorship

# A gap that chance could make, in standard errors: there are two tests for each logger.
_BY_CHANCE = 4.0


def least_mixture_bias(log: Log, returns: Floats, spread: float) -> float:
    """The mixture gives a second estimate of each logger's own value, and of its share of the log.
    This is the largest error in one of those that chance does not explain, in units of return.
    """
    design = log.design
    if log.logger_pscores is None or log.pscore_fit or design.logger is None or design.n < 2:
        return 0.0
    centred, least = returns - design.mean(returns), 0.0
    for logger, belief in enumerate(authorship(design, log.logger_pscores).T):
        own = design.logger.codes == logger
        if (count := np.count_nonzero(own)) == 0:
            continue
        share = design.mean(own)
        for values in ((own - belief) * centred, (own - belief) * spread):
            gap = design.mean(values)
            error = design.std_error(design.total(values - gap)) / share + spread / count
            least = max(least, abs(gap) / share - _BY_CHANCE * error)
    return least
