"""What each policy is worth by each reward, in the whole log or in one segment."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from estimators.analyses.compare.choice import choose_estimator
from estimators.analyses.estimate import sizes
from estimators.analyses.preparation import Prepared, prepare
from estimators.analyses.reach import behavior_value
from estimators.analyses.settings import Settings
from estimators.arrays import Floats, Ints, magnitude
from estimators.caching import cached
from estimators.core.catalogue import Estimator
from estimators.core.formula import PolicyValue
from estimators.core.rivals import reference_estimate
from estimators.core.statistic import Constant, Statistic
from estimators.data.log import Log
from estimators.data.nuisances import Nuisances
from estimators.data.policy import Policy
from estimators.diagnostics.dependence import suspected_effect
from estimators.diagnostics.dropout import dropout_findings, logger_dropout_findings
from estimators.diagnostics.rules import TOO_FEW_UNITS, Findings
from estimators.errors import DataError, naming
from estimators.fields import MARGINALS, PREDICTIONS, VALUES
from estimators.inference.methods import METHODS
from estimators.runner import Runner

# A gap between two values that the rounding of sums could make, over the largest return.
ROUNDING = 1e-12
# Probabilities rounded to three decimals leave ratios about this far from 1.
_ROUNDED_RATIO = 0.01


@dataclass(frozen=True, eq=False)
class Worth:
    """With enough data, a bias would alone be called a gain, and a gain's error can be far less
    than the value's. So gains are made of `steady`: the value, varying as an estimate without the
    bias does. `doubts` are the findings on that one.
    """

    value: Statistic
    steady: Statistic
    estimator: str
    rounding: float
    findings: list[Findings] = field(default_factory=list)
    doubts: list[Findings] = field(default_factory=list)

    def __truediv__(self, other: "Worth") -> "Worth":
        return Worth(
            self.value / other.value,
            self.steady / other.steady,
            self.estimator,
            self.rounding / (abs(other.value.value) or 1),
            self.findings + other.findings,
            self.doubts + other.doubts,
        )


class Sheet(Protocol):
    """A log, or a segment of one, as a comparison reads it."""

    @property
    def n_trajectories(self) -> int: ...

    def worths(self, column: int, runner: Runner) -> Mapping[str, Worth]: ...

    def logged(self, column: int, runner: Runner) -> Worth:
        """The logging policy's."""

    def acts_as(self, name: str, baseline: str | None) -> bool:
        """None is the logging policy."""

    def dependence(self, gain: Statistic) -> Findings: ...

    def keep(self, columns: Collection[int]) -> None:
        """No other column will be asked for again."""


def without_ranges(settings: Settings) -> Settings:
    """They bound the first reward alone, and so do the methods that need one."""
    ci = "auto" if settings.ci and METHODS[settings.ci].bounded else settings.ci
    return replace(settings, ci=ci, value_range=None, return_range=None)


@dataclass(eq=False)
class Valuation:
    """A `Sheet` for any log. The first column is valued first, and lends the others its weights.

    A segment has the `episodes` of the `whole`, and takes from it what was fitted there.
    """

    log: Log
    policies: Mapping[str, Policy]
    estimators: Mapping[str, Estimator]
    settings: Settings
    seed: int
    whole: "Valuation | None" = None
    episodes: Ints | None = None
    prepared: dict[int, dict[str, Prepared]] = field(default_factory=dict)
    _rewards: dict[int, Floats] = field(default_factory=dict, init=False)

    @cached
    def n_trajectories(self) -> int:
        return int(sizes(self.log)["n_trajectories"])

    def worths(self, column: int, runner: Runner) -> dict[str, Worth]:
        if column not in self.prepared:
            self.prepared[column] = {} if self._too_thin else dict(self._preparing(column, runner))
        # A segment holds none of the episodes that were cut short, so it cannot judge those.
        inherited = [self.whole._dropout] if self.whole else []
        found = {name: _worth(each, inherited) for name, each in self.prepared[column].items()}
        return {name: found.get(name) or self._unknown(name) for name in self.policies}

    def logged(self, column: int, runner: Runner) -> Worth:
        log = self.log.with_rewards(self._reward(column))
        if self._too_thin:
            return self._unknown(next(iter(self.policies)))
        value = behavior_value(log, self.settings, self.seed, runner)
        return Worth(value, value, value.estimator.name, _rounding(value), [self._logger_dropout])

    def acts_as(self, name: str, baseline: str | None) -> bool:
        return are_alike(self._fitted(name), None if baseline is None else self._fitted(baseline))

    def dependence(self, gain: Statistic) -> Findings:
        """Users who differ only in how much they earn leave a gain's error as it is."""
        design = self.log.design
        if design.suspected is None or not 0 < gain.std_error < np.inf:
            return {}
        return {"gain_design_effect": suspected_effect(self.log, gain.influence[design.unit])}

    def keep(self, columns: Collection[int]) -> None:
        self.prepared = {at: each for at, each in self.prepared.items() if at in (0, *columns)}
        self._rewards = {at: each for at, each in self._rewards.items() if at in self.prepared}

    def segment(self, episodes: Ints) -> "Valuation":
        log = self._fitted(next(iter(self.policies))).log.select(episodes)
        policies = {
            name: replace(self._fitted(name), nuisances=Nuisances()).moved(log, episodes)
            for name in self.policies
        }
        return replace(self, log=log, policies=policies, whole=self, episodes=episodes, prepared={})

    @cached
    def _dropout(self) -> Findings:
        return dropout_findings(self.log)

    @cached
    def _logger_dropout(self) -> Findings:
        return self.whole._logger_dropout if self.whole else logger_dropout_findings(self.log)

    @property
    def _too_thin(self) -> bool:
        """Past the logged steps a segment needs a model of its own, and may be too small."""
        design = self.log.design
        thin = design.n < TOO_FEW_UNITS or np.count_nonzero(design.units.lengths > 1) < 2
        return bool(self.whole and self.log.outlook and thin)

    def _reward(self, column: int) -> Floats:
        """One array for all, since that is how an interval knows the outcomes that they share."""
        if column not in self._rewards:
            given = self.log.rewards[column]
            self._rewards[column] = np.asarray(given, np.float64) if column else given
        return self._rewards[column]

    def _unknown(self, name: str) -> Worth:
        nothing = Constant(self.log.design, np.nan)
        return Worth(nothing, nothing, self.estimators[name].name, 0.0, [{"units": 0}])

    def _fitted(self, name: str) -> Policy:
        first = self.prepared.get(0, {}).get(name)
        return first.policy if first else self.policies[name]

    def _preparing(self, column: int, runner: Runner) -> Iterator[tuple[str, Prepared]]:
        """Each policy in turn. A logging policy that is fitted for the first serves them all."""
        settings, log = without_ranges(self.settings) if column else self.settings, self.log
        shared: dict[Any, Any] = {}
        for name, stage in zip(self.policies, runner.split(*[1] * len(self.policies)), strict=True):
            policy, first = self._fitted(name), self.prepared.get(0, {}).get(name)
            log = log if log.pscore_fit else policy.log
            own = log.with_rewards(self._reward(column)) if column else log
            policy = replace(policy, log=own, nuisances=self._models(name, column))
            with naming(name):
                row = first.values[0].estimator if first else self.estimators[name]
                rows, like = [_allowed(row, policy, settings)], first.evidence if first else None
                made = prepare(policy, rows, settings, self.seed, stage, shared, like)
            log = log if column else made.policy.log
            yield name, made

    def _models(self, name: str, column: int) -> Nuisances:
        """Q̂ is of one reward, and holds in any segment. Marginal weights serve every reward, but
        depend on where the episodes start.
        """
        whole = self.whole or self
        known = whole.prepared.get(column, {}).get(name)
        models = known.policy.nuisances if known else whole.policies[name].nuisances
        models = models if known or column == 0 else Nuisances()
        if self.episodes is not None:
            kept: tuple[str, ...] = PREDICTIONS + MARGINALS
            if whole.log.episodes.horizon > 1:
                # The interval of a fitted model's own value rests on marginal weights too.
                direct = self.estimators[name].weight is None and models.fit_of(VALUES)
                kept = () if direct else PREDICTIONS
            rows = whole.log.episodes.rows_of(self.episodes)
            models = Nuisances().taking(models, kept).select(self.episodes, rows)
        return models.taking(self._fitted(name).nuisances, MARGINALS) if column else models


def _allowed(row: Estimator, policy: Policy, settings: Settings) -> Estimator:
    """That of the whole log's first metric, where this one has what that needs."""
    with suppress(DataError):
        return choose_estimator(policy, [row], settings)
    return choose_estimator(policy, None, settings)


def are_alike(policy: Policy, other: Policy | None) -> bool:
    """Whether rounding alone could part their ratios. The first rows nearly always say no."""

    def near(rows: slice) -> bool:
        with np.errstate(invalid="ignore"):  # Neither takes that action.
            gaps = np.abs(policy.log_ratio[rows] - (other.log_ratio[rows] if other else 0))
        return not (gaps >= _ROUNDED_RATIO).any()

    return policy is other or (near(slice(100)) and near(slice(None)))


def _worth(prepared: Prepared, inherited: list[Findings]) -> Worth:
    value, evidence = prepared.values[0], prepared.evidence
    own = value.estimator.name, _rounding(value), evidence.findings(value) + inherited
    if (reference := reference_estimate(value)) is value:
        return Worth(value, value, *own)
    return Worth(value, reference.standing_for(value), *own, evidence.findings(reference))


def _rounding(value: PolicyValue) -> float:
    return ROUNDING * magnitude(value.evaluator.returns)
