"""Whether episodes were cut short for how they were going. Censoring weights assume not."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools, Floats, Ints, centred, combine, encode, from_others, magnitude
from estimators.caching import cached
from estimators.data.endings import censoring_weights
from estimators.data.log import Log
from estimators.diagnostics.rules import Findings

# A bias under this many standard errors of the mean return is harmless, however sure.
_HARMLESS = 0.25
_FORECAST_ROWS, _FORECAST_COLUMNS = 20_000, 128


def dropout_findings(log: Log) -> Findings:
    """The score test of Cox's (1972) model for being cut after a row, in each segment, against the
    return so far and against the return that the state promises.
    """
    if (risks := _risk_sets(log.uncut)) is None:
        return {}
    largest = 0.0
    for given, kept in zip(risks.log.rewards, log.rewards, strict=False):
        scale = magnitude(given)
        least = _harmless(log, kept / scale)
        for bias, error in risks.scores(given / scale):
            largest = max(largest, bias / error if bias > least else 0.0)
    return {"dropout_z": largest}


def logger_dropout_findings(log: Log) -> Findings:
    """The same against the actions so far. Where the logger changed with the date, true ratios
    still value a target, but the complete episodes stand for the early logger alone.
    """
    # A model of the process keeps the episodes that were cut, but most of its rows are early too.
    whole = log if log.outlook and log.opening is None else log.uncut
    if log.action is None or log.continuous or (risks := _risk_sets(whole)) is None:
        return {}
    scale = magnitude(risks.log.reward)
    bias, error = risks.action_score(risks.log.reward / scale)
    # A line through features may leave some of the state's effect on both the action and the cut.
    grave = (not log.outlook or log.state is not None) and bias > _harmless(log, log.reward / scale)
    return {"action_dropout_z": bias / error * (bias > 1e-9), "dropout_z": bias / error * grave}


def _harmless(log: Log, reward: Floats) -> float:
    return float(_HARMLESS * log.episodes.sum(reward).std() / log.design.effective_n**0.5 + 1e-9)


def _risk_sets(log: Log | None) -> "_RiskSets | None":
    if log is None or log.cut is None or log.design.n < 2:
        return None
    weights = censoring_weights(log.episodes.lengths, log.cut, log.design.sample_weight)
    return None if weights is None else _RiskSets(log, log.cut, weights)


@dataclass(frozen=True, eq=False)
class _RiskSets:
    """The rows after which a record could have stopped, by step and segment."""

    log: Log
    unfinished: Bools
    censoring_weights: Floats

    @cached
    def _last(self) -> Bools:
        episodes = self.log.episodes
        return np.asarray(episodes.step == episodes.lengths[episodes.index] - 1)

    @cached
    def _cut(self) -> Bools:
        episodes = self.log.episodes
        return self._last & self.unfinished[episodes.index] & (episodes.step < episodes.horizon - 1)

    @cached
    def _weight(self) -> Floats:
        """0 for a row in no set."""
        return (self._cut | ~self._last) * self.log.design.weight[self.log.episodes.index]

    @cached
    def _set(self) -> Ints:
        episodes, segment = self.log.episodes, self.log.segment
        own = episodes.step
        return own if segment is None else combine(segment.codes[episodes.index], own)

    def _centred(self, values: Floats) -> Floats:
        return (self._weight > 0) * centred(values, self._set, self._weight)

    @cached
    def _surprise(self) -> Floats:
        """Being cut, less its hazard."""
        return self._centred(self._cut.astype(np.float64))

    def scores(self, reward: Floats) -> list[tuple[float, float]]:
        """The size of each, and its standard error."""
        scores = [self._score(self._so_far(reward))]
        if self.log.has_states:
            later = self._later(reward)
            bias, error = self._score(self._by_state(later))
            # A state that decides the cut, as a date of entry does, magnifies the forecast's noise.
            noise = self._robust_error(self._by_state(self._surprise) * later)
            scores.append((bias, float(np.hypot(error, noise))))
        return scores

    def action_score(self, reward: Floats) -> tuple[float, float]:
        """Each action counts for the mean return that follows it in the other rows."""
        log, weight = self.log, self.log.design.weight[self.log.episodes.index]
        action = encode(log.need("action", "a test of censoring")).codes
        onwards = centred(reward, log.episodes.step, weight) + self._later(reward)
        worth = from_others(onwards, action, weight)
        # A model of the process lets the cut follow the state, and so the actions that led to it.
        if log.outlook and log.has_states:
            return self._score(worth - self._by_state(worth))
        return self._score(self._so_far(worth))

    def _so_far(self, values: Floats) -> Floats:
        episodes = self.log.episodes
        onwards = episodes.tail_sums(values)
        return np.asarray(episodes.firsts(onwards)[episodes.index] - onwards + values)

    def _score(self, covariate: Floats) -> tuple[float, float]:
        """With the larger of its robust error and that of the model."""
        design, episodes = self.log.design, self.log.episodes
        gap, hazard = self._centred(covariate), self._cut - self._surprise
        variances = design.weight * episodes.sum(gap * gap * hazard * (1 - hazard))
        modelled = (design.mean(variances) / design.n) ** 0.5
        terms = gap * self._surprise
        return abs(design.mean(episodes.sum(terms))), max(
            self._robust_error(terms), modelled, 1e-300
        )

    def _robust_error(self, terms: Floats) -> float:
        design, sums = self.log.design, self.log.episodes.sum(terms)
        return design.std_error(design.total(sums - design.mean(sums)))

    def _later(self, reward: Floats) -> Floats:
        """The return after each row, centred. An episode that was cut is credited with what others
        went on to earn from that step, or else its shorter return would itself foretell the cut.
        """
        episodes = self.log.episodes
        later = episodes.tail_sums(reward) - reward
        weights = self.censoring_weights[episodes.index] * (self._weight > 0)
        due = later - centred(later, episodes.step, weights)
        return self._centred(later + episodes.sum(due * self._cut)[episodes.index])

    def _by_state(self, values: Floats) -> Floats:
        """Their regression on the state."""
        if self.log.state is not None:
            return values - centred(values, encode(self.log.state).codes, self._weight)
        x = self.log.need("state_features", "a forecast")[:, :_FORECAST_COLUMNS]
        rows = np.flatnonzero(self._weight)
        rows = rows[:: -(-len(rows) // _FORECAST_ROWS)]
        middle = x[rows].mean(axis=0, dtype=np.float64)
        scale = np.abs(x[rows] - middle).max(axis=0)
        scale[scale < 1e-150] = np.inf
        slopes = np.linalg.lstsq((x[rows] - middle) / scale, values[rows], 1e-6)[0] / scale
        return np.asarray(x @ slopes - middle @ slopes)
