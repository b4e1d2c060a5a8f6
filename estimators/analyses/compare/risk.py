"""A quantile or the CVaR of a policy's return, by `cdf_sntis`, to rank by."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.analyses.compare.criteria import Criteria
from estimators.analyses.distribution.curve import RiskStatistic, relative, risk_statistic
from estimators.analyses.distribution.support import tied_returns
from estimators.arrays import Floats
from estimators.data.log import Log
from estimators.diagnostics import judge_weights
from estimators.inference.engine.counts import Counts

# With fewer effective episodes than this in the tail, its percentiles are not an interval.
_THIN_TAIL = 10


@dataclass(frozen=True, eq=False)
class Risk:
    """A statistic of panel-order counts. `reasons` judge its weights, which span whole episodes."""

    statistic: RiskStatistic
    index: int
    reasons: list[str]
    thin: bool

    @property
    def value(self) -> float:
        return float(self.statistic.point[self.index, 0])

    def __call__(self, counts: Counts) -> Floats:
        return self.statistic(counts)[:, self.index, 0]


def make_risks(logs: Sequence[Log], gamma: float, criteria: Criteria) -> list[Risk]:
    returns = logs[0].episodes.to_panel_order(tied_returns(logs[0], gamma))
    return [_risk(log, returns, criteria) for log in logs]


def _risk(log: Log, returns: Floats, criteria: Criteria) -> Risk:
    log_weights = log.episodes.to_panel_order(log.episodes.sum(log.log_ratio))
    weights, cvar = relative(log_weights), criteria.rank_by == "cvar"
    size = weights.sum() ** 2 / max(np.vdot(weights, weights), 1)
    thin = size * (criteria.level if cvar else min(criteria.level, 1 - criteria.level)) < _THIN_TAIL
    reasons = judge_weights(log_weights).reasons + ["thin_tail"] * bool(thin)
    return Risk(
        risk_statistic(returns, log_weights, [criteria.level]), int(cvar), reasons, bool(thin)
    )
