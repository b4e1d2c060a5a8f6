"""A large one-step log is read once, in parts, for all its policies, metrics and segments."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

import numpy as np

from estimators.analyses.compare.valuation import ROUNDING, Sheet, Valuation, Worth, are_alike
from estimators.arrays import Floats, Ints, by_code, magnitude
from estimators.caching import cached
from estimators.core.catalogue import CATALOGUE
from estimators.core.formula import Evaluator
from estimators.core.statistic import Statistic
from estimators.core.tally import Summed, Tally
from estimators.data.log import Log
from estimators.data.policy import Policy
from estimators.diagnostics.balance import imbalance_z, stretches
from estimators.diagnostics.calibration import misread_pscore_z
from estimators.diagnostics.dependence import MOST_EPISODES, design_effect
from estimators.diagnostics.evidence import Evidence, outside
from estimators.diagnostics.overlap import harmless_gap, mean_findings
from estimators.diagnostics.rules import Findings
from estimators.diagnostics.support import support_findings
from estimators.diagnostics.switchback import switchback_findings
from estimators.inference.interval import SEQUENCE
from estimators.runner import Runner

# Below this many episodes, keeping every unit's influence costs little.
LEAST_EPISODES = 200_000
# With fewer effective units, the checks of single units matter, and the sums cannot make them.
_LEAST_SIZE = 1000
# The rows of one segment in a part, and the most in a part.
_BLOCK, _PART = 1 << 15, 1 << 20
# One unit with this share of the squared weights may be the tip of a heavy tail.
_HEAVY = 0.01
_MOST_SUMS = 400


def suits(valuation: Valuation) -> bool:
    """Whether every value is a weighted mean of rewards, whose interval needs no resampling."""
    log, settings = valuation.log, valuation.settings
    rows = {CATALOGUE["snpdis"], CATALOGUE["sntis"]}
    return (
        log.episodes.n >= LEAST_EPISODES
        and log.episodes.horizon == 1
        and (len(valuation.policies) + 1) * (len(log.rewards) + 1) <= _MOST_SUMS
        and rows.issuperset(valuation.estimators.values())
        and not any(policy.smoothed for policy in valuation.policies.values())
        and not (log.outlook or log.design.suspected or settings.fit.pscore)
        and log.design.logger is None  # The sums know no strata, and no segment's own mixture.
        and settings.ci in (None, "auto", SEQUENCE)
        and not (settings.resamples_values or settings.confounding > 1)
    )


@dataclass(frozen=True, eq=False)
class _Part:
    """`alike` are the policies that act as the baseline does."""

    tally: Tally
    alike: set[str]

    @classmethod
    def joined(cls, parts: Sequence["_Part"]) -> "_Part":
        tally = Tally.joined([part.tally for part in parts])
        return cls(tally, set.intersection(*(part.alike for part in parts)))


@dataclass(eq=False)
class Summing:
    valuation: Valuation
    baseline: str | None
    whole: Tally = field(init=False)

    def sheets(self, runner: Runner) -> tuple[Sheet, dict[int, Sheet]]:
        """Of the whole log and of each segment, by its code. One that the sums cannot judge is
        valued unit by unit.
        """
        valuation, parts = self.valuation, self._parts()
        read = runner.run_each([self._reader(part) for part in parts])
        codes = sorted({code for each in read for code in each} - {-1})
        joined = {
            code: _Part.joined([each[code] for each in read if code in each])
            for code in codes or [-1]
        }
        if codes:  # A cluster may lie in several segments.
            wholes = [each[-1] for each in read if -1 in each]
            joined[-1] = _Part.joined(wholes or list(joined.values()))
        sheets: dict[int, Sheet] = {}
        for code, part in joined.items():
            # An action that one part lacks may be in another, as in a file that is sorted by it.
            supported = not any(each.unexplained for each in part.tally.supports)
            if supported and part.tally.sizes.min() >= _LEAST_SIZE:
                sheets[code] = _Sums(self, part)
            elif code < 0 or (segment := valuation.log.segment) is None:
                sheets[code] = valuation
            else:
                sheets[code] = valuation.segment(np.flatnonzero(segment.codes == code))
        self.whole = joined[-1].tally
        return sheets.pop(-1), sheets

    def _parts(self) -> list[Ints | range]:
        """Runs of episodes that split no cluster."""
        log = self.valuation.log
        n, cluster = log.episodes.n, log.design.cluster
        size = min(_BLOCK * (2 if log.segment is None else len(log.segment.labels)), _PART)
        if cluster is None:
            return [range(first, min(first + size, n)) for first in range(0, n, size)]
        # A sort of 16 bits takes linear time, and a part need not be in order.
        part = np.cumsum(np.bincount(cluster.codes)) // max(size // 2, n >> 15)
        places = part.astype(np.uint16)[cluster.codes]
        return list(by_code(places, np.arange(n)).values())

    def _reader(self, rows: Ints | range) -> Callable[[Runner], dict[int, _Part]]:
        def read(runner: Runner) -> dict[int, _Part]:
            log, policies = self._log, list(self.valuation.policies.values())
            episodes = np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows
            groups = {} if log.segment is None else by_code(log.segment.codes[episodes], episodes)
            # One column at a time is put in order, while it is in the cache.
            policies = _selected(log, policies, np.concatenate([*groups.values()] or [episodes]))
            edges = pairwise(accumulate(map(len, groups.values()), initial=0))
            parts = {
                code: self._part(_selected(policies[0].log, policies, np.arange(*span)))
                for code, span in zip(groups, edges, strict=True)
            }
            if not groups or log.design.cluster is not None:
                parts[-1] = self._part(policies)
            runner.progress(1)
            return parts

        return read

    @cached
    def _log(self) -> Log:
        """Without the columns that no sum reads."""
        return replace(self.valuation.log, state=None, state_features=None, given=None)

    @cached
    def _origins(self) -> Floats:
        return np.array([np.median(each[:999]) for each in self._log.rewards], dtype=np.float64)

    def _part(self, policies: list[Policy]) -> _Part:
        moved = dict(zip(self.valuation.policies, policies, strict=True))
        base = None if self.baseline is None else moved[self.baseline]
        alike = {name for name, policy in moved.items() if are_alike(policy, base)}
        return _Part(Tally.of(policies, self._origins), alike)

    @cached
    def of_rewards(self) -> list[Findings]:
        """The first episodes show any dependence, and the segments share it."""
        log = self.valuation.log
        of_pscore = {"misread_pscore_z": misread_pscore_z(log)}
        return [
            of_pscore
            | {"design_effect": design_effect(log, each[:MOST_EPISODES] * 1.0)}
            | dict(switchback_findings(log, each))
            for each in log.rewards
        ]

    @cached
    def imbalances(self) -> list[list[float]]:
        """By policy and reward."""
        log, policies = self.valuation.log, list(self.valuation.policies.values())
        sample = _selected(log, policies, np.r_[tuple(stretches(log.episodes.n))])
        return [[imbalance_z(x, 1.0 * reward) for reward in x.log.rewards] for x in sample]

    @cached
    def of_policies(self) -> list[Findings]:
        """Checks that take single rows are made on the whole log, where its sums raise a doubt."""
        found: list[Findings] = []
        squares, largest = self.whole.squares, self.whole.sketch.weights.max(axis=1, initial=0)
        for place, policy in enumerate(self.valuation.policies.values()):
            heavy = largest[place + 1] ** 2 > _HEAVY * squares[place + 1]
            evidence, own = Evidence(Evaluator(replace(policy), 1.0)), {}
            if heavy:
                own["tail_index"] = evidence.per_decision.size_findings.get("tail_index", 0.0)
            found.append(own)
        return found


def _selected(log: Log, policies: list[Policy], episodes: Ints) -> list[Policy]:
    """Each episode is one row."""
    part = log.pieces(episodes, episodes, log.design.select(episodes))
    return [policy.moved(part, episodes, episodes) for policy in policies]


@dataclass(frozen=True, eq=False)
class _Sums:
    """A `Sheet` from sums."""

    summing: Summing
    part: _Part

    @property
    def n_trajectories(self) -> int:
        return self.part.tally.outcomes[0].episodes

    def worths(self, column: int, runner: Runner) -> dict[str, Worth]:
        rows = self.summing.valuation.estimators
        values = (self.part.tally.value(place + 1, column) for place in range(len(rows)))
        return {
            name: Worth(value, value, row.name, _rounding(value), self._findings(value))
            for (name, row), value in zip(rows.items(), values, strict=True)
        }

    def logged(self, column: int, runner: Runner) -> Worth:
        value = self.part.tally.value(0, column)
        return Worth(value, value, "tis", _rounding(value))

    def acts_as(self, name: str, baseline: str | None) -> bool:
        return name in self.part.alike

    def dependence(self, gain: Statistic) -> Findings:
        return {}

    def keep(self, columns: Collection[int]) -> None:
        pass

    def _findings(self, value: Summed) -> list[Findings]:
        summing, design, returns = self.summing, value.design, value.outcomes
        stated = None if value.column else summing.valuation.settings.return_range
        facts = {
            "constant_returns": returns.constant,
            "imbalance_z": summing.imbalances[value.policy - 1][value.column],
            "outside_return_range": bool(stated and any(outside(x, stated) for x in returns.range)),
        }
        support = support_findings(
            value.tally.supports[value.policy - 1], returns.episodes, design.n
        )
        shared = summing.of_rewards[value.column], summing.of_policies[value.policy - 1]
        mean, error = value.tally.mean_weight(value.policy)
        harmless = harmless_gap(design.n, 1)
        weights = mean_findings(
            value.effective_sample_size, np.array(mean), np.array(error), harmless
        )
        return [facts, support, weights, *shared]


def _rounding(value: Summed) -> float:
    return ROUNDING * magnitude(np.array(value.outcomes.range))
