"""d3rlpy's FQE at its defaults. It copies its target network every 100 updates, so 50,000 make 500
Bellman backups, which leave under 1% of a value at γ = 0.99.
"""

from types import SimpleNamespace

import d3rlpy
import numpy as np
import torch

from benchmarks.clock import timed


def value(log, choice, gamma, updates=50_000):
    """`choice` is the target's at each row: its chances, or a Gaussian's mean and deviation."""
    d3rlpy.seed(0)
    rng, discrete = np.random.default_rng(0), log["action"].ndim == 1
    choice, std = (choice, 0) if discrete else choice
    x = np.eye(log["state"].max() + 1)[log["state"]] if "state" in log else log["state_features"]
    x = x.astype(np.float32)
    place = {row.tobytes(): index for index, row in enumerate(x)}  # It asks by the observation.

    def draw(observations):
        own = choice[[place.get(row.tobytes(), 0) for row in np.asarray(observations)]]
        if discrete:
            return (rng.random((len(own), 1)) > own.cumsum(axis=1)[:, :-1]).sum(axis=1)
        return (own + std * rng.standard_normal(own.shape)).astype(np.float32)

    target = SimpleNamespace(predict_best_action=lambda batch: torch.as_tensor(draw(batch)))
    kind = d3rlpy.ope.DiscreteFQE if discrete else d3rlpy.ope.FQE
    fqe = kind(SimpleNamespace(impl=target), d3rlpy.ope.FQEConfig(gamma=gamma))
    ends = log["terminated"], log["truncated"] & ~log["terminated"]
    dataset = d3rlpy.dataset.MDPDataset(x, log["action"], log["reward"], *ends)
    quiet = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
    fqe.fit(dataset, n_steps=updates, n_steps_per_epoch=updates, **quiet)
    starts = x[log["step"] == 0]
    return float(np.mean([fqe.predict_value(starts, draw(starts)) for _ in range(20)]))


def timed_value(*arguments):
    return timed(lambda: value(*arguments))
