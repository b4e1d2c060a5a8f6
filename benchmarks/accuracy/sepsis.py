"""Public task: ICU-Sepsis, beside SCOPE-RL's estimators on the same logs of 5,000 stays.

Ours gets states, actions, rewards and both policies' chances, with default settings. SCOPE-RL gets
them padded to one length, with Q̂ and ρ from a table of the log's own counts, which suits these
states better than its networks. Its intervals are bootstraps of 1,000 resamples.
It needs `pip install --no-deps icu-sepsis`.
"""

from functools import partial

import numpy as np

from benchmarks.cache import kept
from benchmarks.options import PEERS, Logs, Python
from benchmarks.peers.client import peer_process
from benchmarks.peers.tabular import counted_models
from benchmarks.scoring import numbers, score
from benchmarks.tables import table
from benchmarks.worlds.sepsis import Sepsis
from estimators import estimate, make_log

FIRST_SEED, EPISODES = 10_000, 5000
THEIRS = ["dm", "pdis", "snpdis", "dr", "sndr", "sm_sndr", "sam_snis", "sam_sndr"]
OURS = ["dm", "sm_sndr"]


def drawn(world, seed):
    return world.sample(np.random.default_rng([seed, 2]), EPISODES)


def theirs(world, data, ask):
    fields = data | counted_models(data, world.target)
    del fields["state"]
    return ask("scope_rl.answers", fields, THEIRS, 1.0)


def one_log(world, seed, ask):
    data = drawn(world, seed)
    result = estimate(make_log(**data), random_state=seed)
    found = {"ours, recommended": numbers(result[result.recommended])}
    found |= {f"ours `{name}`": numbers(result[name]) for name in OURS}
    peer = kept(f"sepsis-scope-rl-{seed}", partial(theirs, world, data, ask))
    return found | {f"SCOPE-RL `{name}`": each for name, each in peer.items()}


def main(logs: Logs = 200, peers: Python = PEERS):
    world = Sepsis()
    with peer_process(peers) as ask:
        found = [one_log(world, FIRST_SEED + index, ask) for index in range(logs)]
    print(f"{logs} logs. The true chance of survival is {world.value:.4f}.")
    row = table("Estimator", "Error", "Covers", "Width")
    for name in found[0]:
        error, covers, width = score([each[name] for each in found], world.value)
        row(name, f"{error:.4f}", f"{covers:.1%}", f"{width:.3f}")
