"""A quantile or the CVaR of the return to rank by: that of `cdf_sntis` in `distributions`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from estimators.analyses.compare.criteria import Criteria
from estimators.analyses.distribution.estimation import Estimation
from estimators.analyses.estimate import Estimate, make_estimate
from estimators.analyses.settings import Settings
from estimators.caching import cached
from estimators.core.catalogue import CDF_ESTIMATORS
from estimators.core.cdf.functionals import Functionals
from estimators.core.cdf.support import Support
from estimators.core.statistic import Constant, Statistic
from estimators.diagnostics.evidence import Evidence
from estimators.inference.interval import Interval

_ROW = CDF_ESTIMATORS["cdf_sntis"]


@dataclass(frozen=True, eq=False)
class Risk:
    """`estimation` has one level, and the worst returns first."""

    estimation: Estimation
    by_cvar: bool

    @classmethod
    def of(cls, evidences: Sequence[Evidence], settings: Settings, asked: Criteria) -> list[Self]:
        """Of policies on one log."""
        shared = Support.of_log(evidences[0].log, settings.gamma), settings, [asked.level]
        by_cvar = asked.rank_by == "cvar"
        return [cls(Estimation(each, *shared).worst_first(), by_cvar) for each in evidences]

    @property
    def logged(self) -> float:
        """The logging policy's."""
        return self.estimation.logged_risk[self.by_cvar][0]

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
            risk = estimation.risks(_ROW, self._of, intervals)[0][self.by_cvar]
            return replace(risk, quantity="risk")
        undefined, found = Constant(estimation.design, np.nan), estimation.findings(_ROW)
        return make_estimate(
            undefined, Interval(), found, estimation.settings, _ROW.name, quantity="risk"
        )
