"""The answers of obp's estimators on its own data, and their times."""

import numpy as np

from benchmarks.clock import timed
from benchmarks.peers import obp_data
from benchmarks.peers.calls import answer, split, time_of
from benchmarks.peers.obp_data import DIST, ONE_STEP, SLATES, Q, pick, slate_arguments, slate_log


def answers(generator, settings, logs, rounds):
    """Our arrays and the truth; and as "obp NAME", each estimator's value and ends on each log."""
    pool = getattr(obp_data, generator)(*settings, logs, rounds)
    theirs = {
        f"obp {name}": np.array([answer(each, x | pool.common) for x in split(pool.theirs, logs)])
        for name, each in pool.estimators.items()
    }
    return pool.ours | theirs | {"truth": pool.truth}


def marginals_gap(rounds):
    """Between obp's own chances of an item in a slot, and those that `answers` gives it."""
    data, log, ours = slate_log("independent", rounds)
    own = slate_arguments(data, log, ours["target"], True)["evaluation_policy_pscore_item_position"]
    return np.abs(own - obp_data.slot_chances(ours["target"], log["action"])).max()


def seconds(fields, names, method):
    arguments = pick(fields, "reward", "action", "pscore") | {"random_state": 1}
    arguments["action_dist"] = fields[DIST][:, :, None]
    arguments["estimated_rewards_by_reg_model"] = fields[Q][:, :, None]
    return time_of([ONE_STEP[name]() for name in names], method, arguments)


def slate_seconds(rounds, marginals):
    """The seconds for 20 items and 5 slots, from the target's scores to intervals, and our arrays.

    The logger's chances come with the log. With `marginals`, obp sums over 1.9 million lists a
    round, and is spared the intervals.
    """
    data, log, ours = slate_log("independent", rounds, 20, 5)

    def work():
        arguments = slate_arguments(data, log, ours["target"], marginals, clip=700.0)
        for name in () if marginals else ("sntis", "snpdis"):
            SLATES[name](5).estimate_interval(**arguments, n_bootstrap_samples=100, random_state=0)

    return timed(work)[0], ours
