"""The logs that are timed, as arrays and as files."""

import zipfile

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.worlds import random_world

STEPS, ACTIONS = 10, 4
# The least that a doubly robust estimate reads, so that our own arrays weigh most beside it.
LEAN = [
    "reward",
    "pscore",
    "evaluation_policy_pscore",
    "logged_action_value_prediction",
    "state_value_prediction",
]


def make_data(lengths, distance=0.1, n_actions=10):
    """Steps drawn apart from each other, which is quick, and costs the estimators the same."""
    rng, size = np.random.default_rng(0), int(np.sum(lengths))
    world = random_world(0, n_states=50, n_actions=n_actions, distance=distance)
    states, actions = rng.integers(50, size=size), np.empty(size, dtype=np.int64)
    for state, chances in enumerate(world.logger):
        here = states == state
        actions[here] = rng.choice(n_actions, np.count_nonzero(here), p=chances)
    data = world.fields(np.asarray(lengths), states, actions, rng.random(size), exact=False)
    rho = rng.uniform(0.5, 1.5, size)
    return data | {
        "state_action_value_prediction": world.rewards[states],
        "state_marginal_importance_weight": rho,
        "state_action_marginal_importance_weight": rho
        * world.target[states, actions]
        / data["pscore"],
    }


def equal_episodes(n, steps, distance=0.1):
    """With Q̂ and ρ, and without states, so that nothing is fitted."""
    return without_states(make_data(np.full(n, steps), distance))


def without_states(data):
    return {name: values for name, values in data.items() if name != "state"}


def write_log(path, n, lists=True):
    """Shuffled rows, so that the first request has to sort them. The target is a list a row or,
    without `lists`, one number.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(n)
    columns = {
        "trajectory_id": rows // STEPS,
        "step": rows % STEPS,
        "action": rng.integers(0, ACTIONS, n),
        "reward": rng.normal(size=n),
        "pscore": rng.uniform(0.2, 0.3, n),
    }
    dist = rng.dirichlet(np.full(ACTIONS, 50), n)
    if path.suffix == ".npz":
        np.savez(path, evaluation_policy_action_dist=dist, **columns)
        return
    whole = pa.FixedSizeListArray.from_arrays(dist.ravel(), ACTIONS)
    own = {"evaluation_policy_pscore": dist[np.arange(n), columns["action"]]}
    table = pa.table(columns | ({"evaluation_policy_action_dist": whole} if lists else own))
    if path.suffix == ".parquet":
        pq.write_table(table, path)
    elif path.suffix == ".arrows":
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table)
    else:
        duckdb.from_arrow(table).query("log", f"COPY log TO '{path}'")


def write_lean_log(path, n, names, dtype):
    """An .npz of columns from 0.4 to 0.5, written a piece at a time. Returns their megabytes."""
    rng, piece = np.random.default_rng(0), 1 << 22
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (n,)}
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array_header_1_0(file, header)
                for start in range(0, n, piece):
                    file.write((0.4 + 0.1 * rng.random(min(piece, n - start), dtype)).tobytes())
    return n * len(names) * np.dtype(dtype).itemsize / 1e6
