"""One-step shops with recurring users, whose true values are known in every segment."""

from dataclasses import dataclass

import numpy as np

ACTIONS, SEGMENTS = 6, 10
SHARES = np.array([24, 20, 15, 12, 10, 8, 6, 3.5, 1.3, 0.2]) / 100
GUARDRAILS = {
    "basket": {"reward": "revenue", "per": "click", "max_harm": 0.02},
    "returns": {"reward": "returned", "direction": "lower", "max_harm": 0.05},
    "minutes": {"reward": "minutes", "max_harm": 0.01},
}
METRICS = {"clicks": {"reward": "click"}, **GUARDRAILS}


@dataclass(frozen=True)
class Shop:
    """`click` is by segment and action, and the other tables by action. A policy is its chance of
    each action. A user's taste for each action has mean 1, and a share `roaming` of the visits are
    in another segment than the user's own.
    """

    click: np.ndarray
    basket: np.ndarray
    returned: np.ndarray
    minutes: np.ndarray
    logger: np.ndarray
    policies: dict
    sigma: float = 0.8
    visits_a_user: float = 5
    roaming: float = 0.2

    def truth(self, policy, segment=None):
        shares = SHARES if segment is None else np.eye(SEGMENTS)[segment]
        chances = self.logger if policy is None else self.policies[policy]
        clicks = shares @ self.click * chances
        return {
            "clicks": clicks.sum(),
            "basket": clicks @ self.basket / clicks.sum(),
            "returns": clicks @ self.returned,
            "minutes": chances @ self.minutes,
        }

    def columns(self, rng, n):
        users = max(int(n / self.visits_a_user), 1)
        activity = rng.lognormal(0, 0.8, users)
        user = rng.choice(users, n, p=activity / activity.sum())
        home, away = (rng.choice(SEGMENTS, size, p=SHARES) for size in (users, n))
        segment = np.where(rng.random(n) < self.roaming, away, home[user])
        action = rng.choice(ACTIONS, n, p=self.logger)
        tastes = rng.uniform(0.4, 1.6, (users, 1)) * rng.uniform(0.3, 1.7, (users, ACTIONS))
        taste = tastes[user, action]
        click = rng.random(n) < self.click[segment, action] * taste
        spread = rng.lognormal(-(self.sigma**2) / 2, self.sigma, n)
        return {
            "user": user,
            "segment": segment,
            "action": action,
            "pscore": self.logger[action],
            **{name: chances[action] for name, chances in self.policies.items()},
            "click": click * 1.0,
            "revenue": click * self.basket[action] * spread,
            "returned": (click & (rng.random(n) < self.returned[action])) * 1.0,
            "minutes": self.minutes[action] * taste * rng.gamma(8, 1 / 8, n),
        }


def _tilted(action, share):
    return (1 - share) * np.full(ACTIONS, 1 / ACTIONS) + share * np.eye(ACTIONS)[action]


def shop(kind, seed=0, **changes):
    """`live` is the baseline of four candidates.

    null      each earns as `live` does
    harmful   each has more clicks, and just breaches one guardrail
    mixed     the actions differ in everything, and by segment
    """
    rng, flat = np.random.default_rng(seed), np.ones(ACTIONS)
    policies = {"live": _tilted(0, 0.4), **{f"p{a}": _tilted(a, 0.4) for a in range(1, 5)}}
    click = rng.uniform(0.08, 0.2, (SEGMENTS, 1)) * flat
    basket, returned, minutes = 40 * flat, 0.3 * flat, 5 * flat
    if kind == "harmful":
        click[:, 1:5] *= 1.6
        basket[1:5], returned[1:5], minutes[1:5] = 46, 0.1, 5.6
    if kind == "mixed":
        click *= rng.uniform(0.7, 1.4, click.shape)
        basket, returned, minutes = (
            x * rng.uniform(0.8, 1.2, ACTIONS) for x in (basket, returned, minutes)
        )
    made = Shop(click, basket, returned, minutes, _tilted(0, 0.2), policies, **changes)
    return _breaching(made) if kind == "harmful" else made


def _breaching(made):
    """Each candidate's own action gets the one value that puts it on a guardrail's edge."""
    from scipy.optimize import fsolve

    faults = [(made.basket, "basket", 0.98), (made.returned, "returns", 1.05)]
    faults += [(made.minutes, "minutes", 0.99), faults[0]]

    def gaps(values):
        for action, ((table, _, _), value) in enumerate(zip(faults, values, strict=True), 1):
            table[action] = value
        return [
            made.truth(f"p{action}")[metric] / made.truth("live")[metric] - edge
            for action, (_, metric, edge) in enumerate(faults, 1)
        ]

    assert np.allclose(gaps(fsolve(gaps, [39, 0.25, 5, 39])), 0)
    return made


def scorecard(columns, policies, metrics=METRICS, clusters=True, **settings):
    """Through the library."""
    from estimators import compare, make_log

    fields = {"cluster_id": columns["user"]} if clusters else {}
    log = make_log(
        step_per_trajectory=1, reward=columns["click"], pscore=columns["pscore"], **fields
    )
    measured = {
        name: {key: columns[x] if key in ("reward", "per") else x for key, x in own.items()}
        for name, own in metrics.items()
    }
    targets = {name: {"evaluation_policy_pscore": columns[name]} for name in policies}
    return compare(log, targets, metrics=measured, **{"random_state": 0, **settings})
