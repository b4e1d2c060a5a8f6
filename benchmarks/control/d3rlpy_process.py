"""d3rlpy's FQE at its defaults, in an interpreter that has it: LOG.npz in, the value out.

The file holds the target's choice at each row, which d3rlpy asks for by the observation.
"""

import sys
from types import SimpleNamespace

import d3rlpy
import numpy as np
import torch

UPDATES = 50_000


def main(path):
    torch.set_num_threads(1)
    d3rlpy.seed(0)
    log, rng = dict(np.load(path)), np.random.default_rng(0)
    x, discrete = log["x"].astype(np.float32), log["action"].ndim == 1
    place = {row.tobytes(): index for index, row in enumerate(x)}

    def draw(observations):
        rows = [place.get(row.tobytes(), 0) for row in np.asarray(observations)]
        choice = log["choice"][rows]
        if discrete:
            return (rng.random((len(rows), 1)) > choice.cumsum(axis=1)[:, :-1]).sum(axis=1)
        return (choice + log["std"] * rng.standard_normal(choice.shape)).astype(np.float32)

    target = SimpleNamespace(predict_best_action=lambda batch: torch.as_tensor(draw(batch)))
    kind = d3rlpy.ope.DiscreteFQE if discrete else d3rlpy.ope.FQE
    fqe = kind(SimpleNamespace(impl=target), d3rlpy.ope.FQEConfig(gamma=float(log["gamma"])))
    ends = log["terminated"], log["truncated"] & ~log["terminated"]
    dataset = d3rlpy.dataset.MDPDataset(x, log["action"], log["reward"], *ends)
    quiet = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
    fqe.fit(dataset, n_steps=UPDATES, n_steps_per_epoch=UPDATES, **quiet)
    starts = x[log["step"] == 0]
    print(np.mean([fqe.predict_value(starts, draw(starts)) for _ in range(20)]))


if __name__ == "__main__":
    main(sys.argv[1])
