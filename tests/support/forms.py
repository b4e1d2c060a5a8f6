"""Small worlds of rankings, groups and loggers, whose values are sums over all that can happen."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product

import numpy as np


def chances(scores, temperature=None, epsilon=0.0, top_k=1):
    """One draw's chances, by the definition. `scores` maps each action on offer to its score."""
    if temperature is not None:
        top = max(scores.values())
        weights = {a: np.exp((s - top) / temperature) for a, s in scores.items()}
        return {a: weight / sum(weights.values()) for a, weight in weights.items()}
    k, found = min(top_k, len(scores)), {}
    for action, score in scores.items():
        better = sum(other > score for other in scores.values())
        tied = sum(other == score for other in scores.values())
        found[action] = (1 - epsilon) * min(max(k - better, 0), tied) / tied / k
        found[action] += epsilon / len(scores)
    return found


def in_turn(scores, shown, **rule):
    """The chance of each shown item, given those above."""
    left, found = dict(scores), []
    for item in shown:
        found.append(chances(left, **rule)[item])
        del left[item]
    return found


def by_slot(scores, shown, **rule):
    """The chance of each shown item in its slot, summed over every list."""
    found = np.zeros(len(shown))
    for other in permutations(scores, len(shown)):
        found += np.prod(in_turn(scores, other, **rule)) * np.equal(other, shown)
    return found


def softmax(logits):
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Slates:
    """A click depends on its item and slot; by `above` on the items above, as in a cascade; and by
    `beside` on all the others. With `whole`, only the list's total is logged. Policies are softmax
    of their scores, and place an item twice only if the slots are `independent`.
    """

    seed: int = 0
    n_items: int = 6
    n_slots: int = 3
    above: float = 0.0
    beside: float = 0.0
    whole: bool = False
    independent: bool = False
    sharpness: float = 1.0
    n_contexts: int = 8

    @cached_property
    def _tables(self):
        rng = np.random.default_rng([self.seed, 1])
        appeal, *noise = rng.normal(size=(3, self.n_contexts, self.n_items))
        return appeal, 0.3 * appeal + 0.4 * noise[0], self.sharpness * (appeal + 0.5 * noise[1])

    @cached_property
    def lists(self):
        items = range(self.n_items)
        if self.independent:
            return np.array(list(product(items, repeat=self.n_slots)))
        return np.array(list(permutations(items, self.n_slots)))

    def _in_turn(self, scores):
        weights = np.exp(scores)
        own = weights[:, self.lists]
        gone = 0 if self.independent else np.cumsum(own, axis=2) - own
        return own / (weights.sum(axis=1)[:, None, None] - gone)

    @cached_property
    def logger(self):
        """(contexts, lists, slots)"""
        return self._in_turn(self._tables[1])

    @cached_property
    def target(self):
        return self._in_turn(self._tables[2])

    @cached_property
    def clicks(self):
        liked = 1 / (1 + np.exp(1 - self._tables[0]))[:, self.lists]
        passed = np.cumprod(1 - self.above * liked, axis=2) / (1 - self.above * liked)
        others = (liked.sum(axis=2, keepdims=True) - liked) / (self.n_slots - 1)
        return liked * passed * (1 - self.beside * others) * 0.85 ** np.arange(self.n_slots)

    @cached_property
    def value(self):
        return float((self.target.prod(axis=2) * self.clicks.sum(axis=2)).sum(axis=1).mean())

    def _fields(self, context, shown, reward):
        if self.whole:
            reward = np.pad(reward.sum(axis=1, keepdims=True), ((0, 0), (self.n_slots - 1, 0)))
        _, logger, target = self._tables
        fields = {
            "step_per_trajectory": self.n_slots,
            "action": self.lists[shown].ravel(),
            "reward": reward.ravel(),
        }
        if not self.independent:
            return fields | {
                "behavior_policy": {"scores": logger[context], "temperature": 1},
                "evaluation_policy": {"scores": target[context], "temperature": 1},
            }
        logged, own = (each[context, shown].ravel() for each in (self.logger, self.target))
        return fields | {
            **dict.fromkeys(("pscore", "marginal_pscore"), logged),
            **dict.fromkeys(("evaluation_policy_pscore", "evaluation_policy_marginal_pscore"), own),
        }

    def everything(self):
        """Every list once, weighted by its chance, with its expected clicks."""
        context, shown = np.indices(self.clicks.shape[:2]).reshape(2, -1)
        fields = self._fields(context, shown, self.clicks[context, shown])
        return fields | {"sample_weight": self.logger.prod(axis=2).ravel()}

    @cached_property
    def _cumulative(self):
        return np.cumsum(self.logger.prod(axis=2))

    def sample(self, rng, n):
        drawn = self._cumulative.searchsorted(rng.random(n) * self._cumulative[-1])
        context, shown = np.divmod(drawn, len(self.lists))
        clicks = rng.random((n, self.n_slots)) < self.clicks[context, shown]
        return self._fields(context, shown, clicks.astype(float))


@dataclass(frozen=True)
class Catalogue:
    """A click depends on the action's group and, by `within`, on the action itself. With `model`,
    Q̂ has the differences within each group right, and the groups' levels wrong.
    """

    seed: int = 0
    n_actions: int = 200
    n_groups: int = 8
    within: float = 0.0
    model: bool = False
    sharpness: float = 1.0
    n_contexts: int = 8

    @cached_property
    def group(self):
        return np.arange(self.n_actions) % self.n_groups

    @cached_property
    def _tables(self):
        rng = np.random.default_rng([self.seed, 2])
        level, wrong = rng.uniform(0.25, 0.75, (2, self.n_contexts, self.n_groups))[..., self.group]
        own, noise = rng.normal(size=(2, self.n_contexts, self.n_actions))
        apart = self.within * np.tanh(own) / 4
        target = softmax(self.sharpness * (4 * level + 1.5 * own))
        return level + apart, wrong + apart, softmax(0.7 * noise), target

    @cached_property
    def value(self):
        clicks, _, _, target = self._tables
        return float((clicks * target).sum(axis=1).mean())

    def _fields(self, context, action, reward):
        _, q, logger, target = self._tables
        return {
            "step_per_trajectory": 1,
            "action": action,
            "reward": reward,
            "action_group": self.group,
            "behavior_policy_action_dist": logger[context],
            "evaluation_policy_action_dist": target[context],
        } | ({"state_action_value_prediction": q[context]} if self.model else {})

    def everything(self):
        clicks, _, logger, _ = self._tables
        context, action = np.indices(clicks.shape).reshape(2, -1)
        return self._fields(context, action, clicks.ravel()) | {"sample_weight": logger.ravel()}

    def sample(self, rng, n):
        clicks, _, logger, _ = self._tables
        drawn = rng.choice(logger.size, n, p=logger.ravel() / self.n_contexts)
        reward = (rng.random(n) < clicks.ravel()[drawn]).astype(float)
        return self._fields(*np.divmod(drawn, self.n_actions), reward)


@dataclass(frozen=True)
class Loggers:
    """Loggers that make these `shares` of the log, each softmax of its own scores times its
    `sharpness`. A reward also counts the step before, so that whole episodes matter.
    """

    seed: int = 0
    shares: tuple = (8 / 9, 1 / 9)
    sharpness: tuple = (4.0, 0.0)
    n_actions: int = 5
    horizon: int = 1

    @cached_property
    def _tables(self):
        rng = np.random.default_rng([self.seed, 3])
        loggers = softmax(
            np.array(self.sharpness)[:, None] * rng.normal(size=(len(self.shares), self.n_actions))
        )
        loggers = 0.995 * loggers + 0.005 / self.n_actions
        return (
            rng.uniform(0.1, 0.9, self.n_actions),
            loggers,
            softmax(rng.normal(size=self.n_actions)),
        )

    @cached_property
    def _episodes(self):
        return np.array(list(product(range(self.n_actions), repeat=self.horizon)))

    def _clicks(self, action):
        own = self._tables[0][action]
        return own * np.column_stack([np.ones(len(own)), own[:, :-1]])

    @cached_property
    def value(self):
        every = self._episodes
        return float(self._tables[2][every].prod(axis=1) @ self._clicks(every).sum(axis=1))

    def _fields(self, logger, action, reward):
        _, loggers, target = self._tables
        return {
            "step_per_trajectory": self.horizon,
            "action": action.ravel(),
            "reward": reward.ravel(),
            "logger_id": np.repeat(logger, self.horizon),
            "logger_pscore": {str(k): each[action].ravel() for k, each in enumerate(loggers)},
            "evaluation_policy_pscore": target[action].ravel(),
        }

    def everything(self):
        logger, place = np.indices((len(self.shares), len(self._episodes))).reshape(2, -1)
        action = self._episodes[place]
        weight = np.array(self.shares)[logger] * self._tables[1][logger[:, None], action].prod(
            axis=1
        )
        return self._fields(logger, action, self._clicks(action)) | {"sample_weight": weight}

    def sample(self, rng, n):
        logger = np.repeat(range(len(self.shares)), np.round(n * np.array(self.shares)).astype(int))
        bounds = self._tables[1].cumsum(axis=1)[logger, None, :-1]
        action = (rng.random((len(logger), self.horizon, 1)) > bounds).sum(axis=2)
        return self._fields(logger, action, 1.0 * (rng.random(action.shape) < self._clicks(action)))
