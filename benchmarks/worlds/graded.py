"""Worlds from easy to hopeless, each with its exact value, for judging the verdicts.

The thresholds were set on `calibration()`. The figures come from `held_out()`: other
random draws of the same kinds of trouble, five worlds of kinds that calibration never saw, and five
one-step worlds whose kinds, with other seeds and mostly other sizes, helped to set `auto`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from estimators import FitOptions
from tests.support import hard_logs
from tests.support.heavy import heavy_value, heavy_weights
from tests.support.worlds import World, random_world

Q = "state_action_value_prediction"
RHO = ("state_marginal_importance_weight", "state_action_marginal_importance_weight")


@dataclass(frozen=True)
class Scenario:
    """`size` is the true effective sample size, n / E[W²], and 0 if it has none."""

    name: str
    n: int
    size: float
    value: float
    sample: Callable[[np.random.Generator], dict]
    settings: dict = field(default_factory=dict)


def true_size(world, n):
    if world.target[world.logger == 0].any():
        return 0.0
    squares = world.target**2 / np.where(world.logger > 0, world.logger, 1)
    moment = np.ones(len(world.start))
    for _ in range(world.horizon):
        moment = (squares * (world.moves @ (moment - 1) + 1)).sum(axis=1)
    return n / float(world.start @ moment)


def scenario(name, world, n, alter=lambda data, rng: data, fitted=False, **settings):
    """With `fitted`, the log has states and no models; else it has the exact Q and ρ to alter."""

    def sample(rng):
        steps = world.steps(rng, n)
        data = alter(world.fields(*steps, exact=not fitted) | {"state": steps[1]}, rng)
        return data if fitted else without(data, "state")

    settings["gamma"] = world.gamma
    return Scenario(name, n, true_size(world, n), world.value, sample, settings)


def without(data, *names):
    return {name: values for name, values in data.items() if name not in names}


def between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_world(rng, horizon, spread, **options):
    """`spread` is about log E[W²]: 0.1 is easy, and 8 hopeless."""
    distance = min(np.sqrt(np.expm1(spread / horizon) / 2.4), 1)
    gamma = rng.choice([1.0, 0.95])
    return random_world(rng.integers(1 << 30), 8, 3, horizon, distance, gamma=gamma, **options)


def wrong_model(rng, world, error):
    """An error that is fixed for the world, as that of a model trained elsewhere is."""
    errors = error * (rng.standard_normal(world.rewards.shape) + rng.standard_normal())
    return lambda data, _: data | {Q: data[Q] + errors[data["state"]]}


def bandit(rng, n, spread):
    world = random_world(rng.integers(1 << 30), 20, 10, 1, min(np.sqrt(np.expm1(spread) / 11), 1))
    wrong = wrong_model(rng, world, between(rng, 0.03, 0.3))
    return scenario("bandit, supplied Q̂", world, n, lambda d, r: without(wrong(d, r), *RHO))


def skewed_logger(rng, n, spread):
    world = random_world(rng.integers(1 << 30), 30, 20, 1, 0.2)
    logger = world.logger * np.exp(np.sqrt(spread) * rng.standard_normal(world.logger.shape))
    world = replace(world, logger=logger / logger.sum(axis=1, keepdims=True))
    return scenario("bandit, skewed logger", world, n, lambda data, _: without(data, Q, *RHO))


def rare_rewards(rng, n, spread):
    world = draw_world(rng, 1, min(spread, 1), noise=0)
    world = replace(world, rewards=world.rewards * between(rng, 0.005, 0.1))
    return scenario("rare clicks", world, 4 * n, _clicks)


def _clicks(data, rng):
    clicked = rng.random(len(data["reward"])) < data["reward"]
    return without(data, Q, *RHO) | {"reward": clicked.astype(float)}


def skewed_rewards(rng, n, spread):
    def spend(data, rng):
        factors = rng.lognormal(-1.125, 1.5, len(data["reward"]))
        return without(data, Q, *RHO) | {"reward": data["reward"] * factors}

    return scenario("log-normal rewards", draw_world(rng, 3, spread, noise=0), n, spend)


def fitted(rng, n, spread):
    return scenario("fitted models", draw_world(rng, 8, spread), n, fitted=True)


def unequal(rng, n, spread):
    world = draw_world(rng, 14, 2 * spread, ending=0.15)
    return scenario("unequal lengths, fitted", world, n, fitted=True)


def hidden_state(rng, n, spread):
    def blur(data, _):
        return data | {"state": data["state"] // 2}

    return scenario("hidden state, fitted", draw_world(rng, 6, spread), n, blur, fitted=True)


def exact(rng, n, spread):
    return scenario("exact Q and ρ", draw_world(rng, 10, spread), n)


def wrong_inputs(rng, n, spread):
    world = draw_world(rng, 10, spread)
    wrong = wrong_model(rng, world, between(rng, 0.1, 1))
    factors = np.exp(between(rng, 0.1, 0.6) * rng.standard_normal(len(world.start)))
    factors /= factors.mean()

    def alter(data, rng):
        return wrong(data, rng) | {name: data[name] * factors[data["state"]] for name in RHO}

    k = [0, "auto"][rng.integers(2)]
    return scenario(f"wrong Q̂ and ρ, k = {k}", world, n, alter, n_step_pdis=k)


def pooled(rng, n, spread):
    world = draw_world(rng, 12, 2 * spread, ending=0.12)
    rho = world.visits(world.target).sum(axis=0) / world.visits(world.logger).sum(axis=0)
    wrong, ratios = wrong_model(rng, world, 0.3), world.target / world.logger

    def alter(data, rng):
        state = data["state"]
        weights = rho[state], rho[state] * ratios[state, data["action"]]
        return wrong(data, rng) | dict(zip(RHO, weights, strict=True))

    return scenario("time-pooled ρ, unequal lengths", world, n, alter)


def untried(rng, n, spread):
    """In some states the logger never takes the best action; only the mean ratio can show it."""
    world = draw_world(rng, 4, min(spread, 1))
    logger, states = world.logger.copy(), np.arange(rng.integers(1, 4))
    logger[states, world.rewards[states].argmax(axis=1)] = 0
    world = replace(world, logger=logger / logger.sum(axis=1, keepdims=True))

    def alter(data, _):
        chosen = world.target[data["state"], data["action"]]
        bare = without(data, Q, *RHO, "evaluation_policy_action_dist")
        return bare | {"evaluation_policy_pscore": chosen}

    return scenario("untried actions", world, n, alter)


def greedy(rng, n, spread):
    world = draw_world(rng, int(1 + spread), 0.1)
    world = world.with_target(np.eye(3)[world.rewards.argmax(axis=1)])
    return scenario("deterministic target", world, n, wrong_model(rng, world, 0.3))


KINDS = [bandit, skewed_logger, rare_rewards, skewed_rewards, fitted, unequal, hidden_state]
KINDS += [exact, wrong_inputs, pooled, untried, greedy]
# The ranges of n and of log E[W²] for an easy, a hard and a hopeless world.
GRADES = [((500, 2000), (0.1, 1)), ((100, 1000), (1, 3)), ((20, 300), (3, 8))]


def drawn(seed, grades):
    rng = np.random.default_rng(seed)
    return [
        kind(rng, int(between(rng, *counts)), between(rng, *spreads))
        for kind in KINDS
        for counts, spreads in grades
    ]


def calibration():
    return drawn(1, GRADES) + drawn(2, [GRADES[0], GRADES[1], ((30, 150), (0.05, 0.7))])


def held_out():
    world = draw_world(np.random.default_rng(8), 4, 0.6)
    guessed = scenario(
        "fitted pscore",
        world,
        800,
        lambda data, _: without(data, "pscore"),
        fitted=True,
        fit=FitOptions(pscore=True),
    )
    return [*drawn(7, GRADES), guessed, _loop(), _heavy(), _shifted(), _smoothed(), *_hard()]


def _hard():
    def of(name, n, size, make):
        return Scenario(name, n, size, make(np.random.default_rng(0))[1], lambda rng: make(rng)[0])

    return [
        of("3% clicks, log-normal baskets", 50_000, 50_000 / 1.36, hard_logs.baskets),
        of("Pareto losses", 2000, 2000 / 1.36, hard_logs.pareto_losses),
        of("log-normal weights", 2000, 2000 / np.exp(4), hard_logs.heavy_ratios),
        of("unshown items", 20_000, 0.0, hard_logs.unshown_items),
        of("Thompson sampling", 2000, 0.0, hard_logs.thompson),
    ]


def _loop():
    """Sutton and Barto's example 5.5, cut at 60 steps; the reward is its chance at each step."""
    moves, rewards = np.array([[[0.9], [0.0]]]), np.array([[0.1, 0.0]])
    world = World(np.ones(1), moves, rewards, np.full((1, 2), 0.5), np.eye(2)[:1], 60)
    return scenario("one-state loop", world, 1000, lambda data, _: without(data, Q, *RHO))


def _heavy(n=2336):
    return Scenario(
        "weights 0, 2, 1000",
        n,
        n / 100,
        heavy_value(0.5, 1),
        lambda rng: heavy_weights(rng, n, 0.5, 1),
    )


def _doses(rng, n):
    """Normal doses that pay −(dose − 1)², with noise."""
    dose = rng.standard_normal(n)
    return {
        "step_per_trajectory": 1,
        "action_type": "continuous",
        "action": dose,
        "pscore": np.exp(-(dose**2) / 2) / np.sqrt(2 * np.pi),
        "reward": rng.standard_normal(n) - (dose - 1) ** 2,
    }


def _shifted(n=2000, shift=0.7):
    def sample(rng):
        data = _doses(rng, n)
        density = np.exp(-((data["action"] - shift) ** 2) / 2) / np.sqrt(2 * np.pi)
        return data | {"evaluation_policy_pscore": density}

    return Scenario("continuous density", n, n / np.exp(shift**2), -1 - (shift - 1) ** 2, sample)


def _smoothed(n=2000):
    def sample(rng):
        return _doses(rng, n) | {"evaluation_policy_action": np.ones(n)}

    return Scenario("continuous, kernel", n, 0.0, 0.0, sample)
