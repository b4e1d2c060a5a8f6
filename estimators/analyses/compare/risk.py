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
from estimators.core.formula import Evaluator
from estimators.core.statistic import Constant, Statistic
from estimators.data.metrics import mirrored, sign_of
from estimators.diagnostics.evidence import Evidence
from estimators.inference.interval import Interval

_ROW = CDF_ESTIMATORS["cdf_sntis"]


@dataclass(frozen=True, eq=False)
class Risk:
    """`estimation` has one level. With a `sign` of −1, it is of the negated returns."""

    estimation: Estimation
    by_cvar: bool
    sign: int

    @classmethod
    def of(cls, evidences: Sequence[Evidence], settings: Settings, asked: Criteria) -> list[Self]:
        """Of policies on one log."""
        sign, gamma = sign_of(settings.direction), settings.gamma
        if sign < 0:
            evaluators = (Evaluator(mirrored(x.evaluator.policy), gamma) for x in evidences)
            evidences, settings = list(map(Evidence, evaluators)), settings.mirrored
        shared = Support.of_log(evidences[0].log, gamma), settings, [asked.level]
        return [cls(Estimation(each, *shared), asked.rank_by == "cvar", sign) for each in evidences]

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
            return replace(risk if self.sign > 0 else -risk, quantity="risk")
        undefined, found = Constant(estimation.design, np.nan), estimation.findings(_ROW)
        return make_estimate(
            undefined, Interval(), found, estimation.settings, _ROW.name, quantity="risk"
        )
