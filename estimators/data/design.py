"""How a log was drawn: its independent units, and how many episodes each one stands for."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Array, Bools, Coded, Floats, Ints, encode, stream, take
from estimators.caching import cached
from estimators.data import checks
from estimators.data.episodes import Episodes
from estimators.data.grouping import Grouping
from estimators.data.masses import Masses
from estimators.errors import DataError
from estimators.fields import LOGGER_ID
from estimators.lazy import spread

SAMPLE_WEIGHTS = (1e-15, 1e15)
# A stratum of fewer units would show too little of its own variance.
_LEAST_STRATUM = 20


@dataclass(frozen=True, eq=False)
class Design:
    """The units are the clusters or, without any, the episodes.

    `cluster` and `sample_weight` have one entry an episode. Arrays with one entry a unit are in an
    order of the design's own, which `total` and `unit` lead to. `suspected` are ids that may be
    clusters too: they bear on the verdict alone. Each `logger` is a stratum: how many episodes it
    made counts as fixed, so differences between loggers are no noise.
    """

    episodes: Episodes
    cluster: Coded | None = None
    sample_weight: Floats | None = None
    suspected: Coded | None = None
    logger: Coded | None = None

    @cached
    def _clusters(self) -> Coded | None:
        """The clusters that hold an episode, unless each holds just one."""
        if self.cluster is None:
            return None
        used = encode(self.cluster.codes)
        shared = len(used.labels) < self.episodes.n
        return Coded(used.codes, self.cluster.labels[used.labels]) if shared else None

    @property
    def clustered(self) -> bool:
        return self._clusters is not None

    @cached
    def weighted(self) -> bool:
        return self.sample_weight is not None and bool(np.ptp(self.sample_weight))

    @cached
    def simple(self) -> bool:
        """Whether the episodes are a simple random sample: independent, and of equal weight."""
        return not (self.clustered or self.weighted)

    @cached
    def n(self) -> int:
        """The number of units."""
        return self.episodes.n if self._clusters is None else len(self._clusters.labels)

    @cached
    def _spans(self) -> Episodes:
        """Each unit, in the order of the labels, as an episode as long as its longest."""
        if self._clusters is None:
            return self.episodes
        lengths = np.zeros(self.n, dtype=np.int64)
        np.maximum.at(lengths, self._clusters.codes, self.episodes.lengths)
        return Episodes(lengths)

    @cached
    def units(self) -> Episodes:
        """The units laid out as episodes, whose panels are in the design's order."""
        spans = self._spans
        return Episodes(spans.to_panel_order(spans.lengths)) if self.clustered else spans

    @cached
    def unit(self) -> Ints:
        """Each episode's unit."""
        places = np.empty(self.n, dtype=np.int64)
        places[self._spans.order] = np.arange(self.n)
        return self._spread(places)

    def _spread(self, by_label: Array) -> Array:
        return by_label if self._clusters is None else by_label[self._clusters.codes]

    def label(self, unit: int) -> tuple[int, Array | None]:
        """A unit's place among the clusters' labels or, where those are None, the episodes."""
        place = unit if self._spans.equal else int(self._spans.order[unit])
        return place, None if self._clusters is None else self._clusters.labels

    @cached
    def weight(self) -> Floats:
        """Each episode's sample weight, scaled so that the average unit weighs 1."""
        given = self.sample_weight
        if given is None or not self.weighted:
            return np.full(self.episodes.n, self.n / self.episodes.n)
        return given * (self.n / float(given.sum()))

    @cached
    def step_weight(self) -> Floats | None:
        """Each logged step's sample weight, scaled to a mean of 1; None where all are equal."""
        if not self.weighted:
            return None
        weight = np.repeat(self.weight, self.episodes.lengths)
        return weight / float(weight.mean())

    @cached
    def mass(self) -> Floats | None:
        """Each unit's weight; None in a simple design, where all are 1."""
        return None if self.simple else self.total(np.ones(self.episodes.n))

    def total(self, values: Floats) -> Floats:
        """Each unit's weighted sum, of one value an episode."""
        if self.simple:
            return self.episodes.to_panel_order(values)
        return np.asarray(np.bincount(self.unit, self.weight * values, self.n), dtype=np.float64)

    def average(self, values: Floats) -> Floats:
        """Each unit's weighted mean, of one value an episode."""
        return self.total(values) if self.mass is None else self.total(values) / self.mass

    def mean(self, values: Array) -> float:
        """The weighted mean of one value an episode."""
        if not self.weighted:
            return float(values.sum(dtype=np.float64)) / len(values)
        return float((self.weight / self.n) @ values)

    def std_error(self, influence: Floats) -> float:
        """Of a statistic with this influence from each unit; NaN with only one."""
        if self.n < 2:
            return np.nan
        error = spread(self._within_strata(influence)) / float(np.sqrt(self.n))
        return error if self.simple else error * self.masses.unevenness

    @cached
    def _strata(self) -> tuple[Ints, Ints] | None:
        """Each unit's stratum, and their sizes. Small ones count as one, and a cluster that spans
        two loggers leaves none: either can only overstate the variance.
        """
        if self.logger is None:
            return None
        stratum = np.empty(self.n, np.int64)
        stratum[self.unit] = self.logger.codes
        if (stratum[self.unit] != self.logger.codes).any():
            return None
        stratum = encode(
            np.where(np.bincount(stratum)[stratum] < _LEAST_STRATUM, -1, stratum)
        ).codes
        sizes = np.bincount(stratum)
        return (stratum, sizes) if len(sizes) > 1 else None

    def _within_strata(self, influence: Floats) -> Floats:
        """Scaled so that their plain variance is the stratified one (Cochran, 1977)."""
        if self._strata is None or not np.isfinite(influence).all():
            return influence
        stratum, sizes = self._strata
        small = sizes < _LEAST_STRATUM
        means = np.bincount(stratum, influence) / sizes * ~small
        scales = np.sqrt((1 - 1 / self.n) / np.where(small, 1, 1 - 1 / sizes))
        return np.asarray((influence - means[stratum]) * scales[stratum])

    @cached
    def masses(self) -> Masses:
        """In the sample weights as given, so that batches weigh what they stand for."""
        given = self.episodes.n if self.sample_weight is None else float(self.sample_weight.sum())
        if self.mass is None:
            return Masses(tuple(self.n * (given / self.n) ** power for power in range(6)))
        return Masses.of(self.mass * (given / self.n))

    @property
    def effective_n(self) -> float:
        """Kish's number of equal units that would give the same precision."""
        return self.n if self.simple else 1 / self.masses.shares[2]

    @property
    def freedom(self) -> float:
        return self.n - 1 if self.simple else self.masses.freedom

    def folds(self, n_folds: int, seed: int) -> Ints:
        """The fold of each episode, from 0 to min(n_folds, n) − 1. A unit lies in one fold.

        Units are dealt from the longest down, in random order among equals. So whenever two units
        reach a step, every fold has another to learn that step from.
        """
        shuffled = stream(seed, "folds").permutation(self.n)
        dealt = shuffled[np.argsort(-self._spans.lengths[shuffled], kind="stable")]
        fold = np.empty(self.n, dtype=np.int64)
        fold[dealt] = np.arange(self.n) % n_folds
        return self._spread(fold)

    def held_out(self, share: float, seed: int) -> Bools:
        """The episodes of a random share of the units: at least one unit, and never all."""
        count = min(max(round(share * self.n), 1), self.n - 1)
        return self._spread(stream(seed, "holdout").permutation(self.n) < count)

    def by_cluster(self, episodes: Ints) -> Ints:
        """These episodes, in an order that keeps each cluster's together."""
        if self._clusters is None:
            return episodes
        return episodes[np.argsort(self._clusters.codes[episodes], kind="stable")]

    def select(self, episodes: Ints) -> "Design":
        lengths = self.episodes.lengths[episodes]
        columns = self.cluster, self.sample_weight, self.suspected, self.logger
        return Design(Episodes(lengths), *(take(column, episodes) for column in columns))

    @cached
    def counted(self) -> Ints | None:
        """The episodes that stand for any at all; None if all do."""
        if self.sample_weight is None or self.sample_weight.all():
            return None
        return np.flatnonzero(self.sample_weight)


def make_design(
    rows: Grouping,
    cluster_id: object = None,
    sample_weight: object = None,
    suspected: object = None,
    logger_id: object = None,
) -> Design:
    """From the fields as the caller gave them: one value a row, or one an episode."""
    return Design(
        Episodes(rows.lengths),
        None if cluster_id is None else _clusters(rows, cluster_id),
        None if sample_weight is None else _sample_weights(rows, sample_weight),
        None if suspected is None else _clusters(rows, suspected),
        None if logger_id is None else _loggers(rows, logger_id),
    )


def _loggers(rows: Grouping, values: object) -> Coded:
    ids = encode(checks.labels(LOGGER_ID, values, ": send ids as integers or text"))
    problem = "has two loggers, but one logger must make a whole episode"
    return Coded(rows.by_episode(LOGGER_ID, ids.codes, problem), ids.labels)


def _clusters(rows: Grouping, values: object) -> Coded:
    ids = encode(checks.labels("cluster_id", values, ": send ids as integers or text"))
    if ids.labels.dtype.kind != "i" and (blank := np.strings.strip(ids.labels) == "").any():
        row = int(blank[ids.codes].argmax())
        raise DataError(
            "cluster_id", "is empty. Give an episode of no cluster an id of its own", row
        )
    problem = (
        "spans two clusters, but an episode must lie in one. Use a unit that holds whole episodes,"
        " or give each cluster's episodes ids of their own"
    )
    return Coded(rows.by_episode("cluster_id", ids.codes, problem), ids.labels)


def _sample_weights(rows: Grouping, values: object) -> Floats:
    field, (low, high) = "sample_weight", SAMPLE_WEIGHTS
    weights = checks.weights(field, values).astype(np.float64, copy=False)
    extreme = (weights > high) | ((weights < low) & (weights > 0))
    checks.refuse(field, weights, extreme, f"must be 0, or lie between {low:g} and {high:g}")
    if not weights.any():
        raise DataError(field, "is 0 in every row, so the log stands for no episode")
    problem = (
        "has two sample weights, but a weight belongs to a whole episode: repeat it in each row"
    )
    return rows.by_episode(field, weights, problem)
