"""A quantile or the CVaR of the return to rank by: that of `cdf_sntis` in `distributions`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from estimators.analyses.distribution.estimation import Estimation
from estimators.analyses.estimate import Estimate, make_estimate
from estimators.caching import cached
from estimators.core.catalogue import CDF_ESTIMATORS
from estimators.core.cdf.functionals import Functionals
from estimators.core.statistic import Constant, Statistic
from estimators.inference.interval import Interval

_ROW = CDF_ESTIMATORS["cdf_sntis"]


@dataclass(frozen=True, eq=False)
class Risk:
    """`estimation` has one level."""

    estimation: Estimation
    by_cvar: bool

    @cached
    def _of(self) -> Functionals | None:
        return self.estimation.functionals(_ROW)

    @property
    def statistic(self) -> Statistic | None:
        """None where F is undefined."""
        return self._of and (self._of.cvars if self.by_cvar else self._of.quantiles)[0]

    def estimate(self, intervals: Mapping[Statistic, Interval]) -> Estimate:
        estimation = self.estimation
        if self._of is not None:
            return replace(
                estimation.risks(_ROW, self._of, intervals)[0][self.by_cvar], quantity="risk"
            )
        undefined, found = Constant(estimation.design, np.nan), estimation.findings(_ROW)
        return make_estimate(
            undefined, Interval(), found, estimation.settings, _ROW.name, quantity="risk"
        )
