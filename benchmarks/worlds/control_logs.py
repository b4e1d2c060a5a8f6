"""Logs and true values of Gymnasium's tasks."""

import numpy as np

from benchmarks.cache import kept
from benchmarks.worlds.control import GAMMA, TASKS, transitions

TRUTH_SEED, TRUTH_EPISODES = 999_999, 3000
AT_ONCE = 100


def act(policy, x, rng):
    """The actions, and the chance or density of each."""
    choice = policy(x)
    if isinstance(choice, tuple):
        action = choice[0] + choice[1] * rng.standard_normal(choice[0].shape)
        return action, density(choice, action) if choice[1] else np.ones(len(x))
    action = (rng.random((len(x), 1)) > choice.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return action, choice[np.arange(len(x)), action]


def density(choice, action):
    mean, std = choice
    return np.prod(np.exp(-0.5 * ((action - mean) / std) ** 2) / (std * np.sqrt(2 * np.pi)), axis=1)


def _together(envs, first, policy, rng):
    """One episode in each environment, step by step."""
    x = np.array([env.reset(seed=int(rng.integers(1 << 31)))[0] for env in envs])
    running, step = np.arange(len(envs)), 0
    while len(running):
        action, pscore = act(policy, x, rng)
        outcomes = [envs[i].step(a)[:4] for i, a in zip(running, action, strict=True)]
        after, reward, terminated, truncated = map(np.array, zip(*outcomes, strict=True))
        yield {
            "trajectory_id": first + running,
            "step": np.full(len(x), step),
            "state" if x.ndim == 1 else "state_features": x,
            "action": action,
            "pscore": pscore,
            "reward": reward.astype(float),
            "terminated": terminated,
            "truncated": truncated,
        }
        going = ~(terminated | truncated)
        x, running, step = after[going], running[going], step + 1


def play(task, setting, episodes, seed):
    rng, envs = np.random.default_rng(seed), [task.make() for _ in range(AT_ONCE)]
    steps = [
        step
        for first in range(0, episodes, AT_ONCE)
        for step in _together(envs[: episodes - first], first, task.family(setting), rng)
    ]
    log = {field: np.concatenate([step[field] for step in steps]) for field in steps[0]}
    order = np.argsort(log["trajectory_id"], kind="stable")
    return {field: column[order] for field, column in log.items()}


def logged(name, seed):
    task = TASKS[name]
    log = kept(f"{name}-{seed}", lambda: play(task, task.logger, task.episodes, seed))
    return log | ({"action_type": "continuous"} if log["action"].ndim > 1 else {})


def observations(log):
    return log["state"] if "state" in log else log["state_features"]


def target_fields(name, setting, log):
    choice = TASKS[name].family(setting)(observations(log))
    if not isinstance(choice, tuple):
        return {"evaluation_policy_action_dist": choice}
    if choice[1]:
        return {"evaluation_policy_pscore": density(choice, log["action"])}
    return {"evaluation_policy_action": choice[0]}


def _exact(task, setting):
    env = task.make()
    start = env.unwrapped.initial_state_distrib
    state, action, chance, after, reward, over = transitions(env)
    chance, v = chance * task.family(setting)(state)[np.arange(len(state)), action], 0 * start
    for _ in range(env.spec.max_episode_steps):
        v = np.bincount(state, chance * (reward + GAMMA * ~over * v[after]))
    return start @ v


def true_value(name, setting, episodes=TRUTH_EPISODES):
    """Exact where the task has a table, and else the mean of so many runs."""
    task = TASKS[name]

    def run():
        if hasattr(task.make().unwrapped, "P"):
            return {"value": _exact(task, setting)}
        log = play(task, setting, episodes, TRUTH_SEED)
        return {"value": log["reward"] @ GAMMA ** log["step"] / episodes}

    return float(kept(f"{name}-value-{setting}-{episodes}", run)["value"])


def target_choice(name, log):
    return TASKS[name].family(TASKS[name].target)(observations(log))


def truth_and_gap(name):
    """The target's value, and how far it is from the logger's."""
    truth = true_value(name, TASKS[name].target)
    return truth, abs(truth - true_value(name, TASKS[name].logger))
