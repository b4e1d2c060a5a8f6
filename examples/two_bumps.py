"""Integrates against an unnormalised density with two bumps, from uniform draws on [−4, 8].

A 95% interval misses one time in twenty, so the example is repeated, and the hits are counted. With
the service running, from the top of the repository:

    python -m examples.two_bumps
"""

import numpy as np

from ope_client import Client
from tests.support.textbook import TWO_BUMPS, two_bumps

RUNS, DRAWS = 100, 5000
EXACT = {
    "∫ p̃": TWO_BUMPS["constant"],
    "∫ x p̃": TWO_BUMPS["x"],
    "∫ sin(x) p̃": TWO_BUMPS["sin"],
    "E[x]": TWO_BUMPS["x"] / TWO_BUMPS["constant"],
}


def integrate(client, seed):
    """An estimate of each number in `EXACT`."""
    x, densities = two_bumps(np.random.default_rng(seed), DRAWS)
    mean, sine = (client.expect({"value": f, **densities}) for f in (x, np.sin(x)))
    return mean.normalizing_constant, mean.ordinary, sine.ordinary, mean.weighted


def main():
    with Client() as client:
        runs = [integrate(client, seed) for seed in range(RUNS)]
    for (name, exact), rows in zip(EXACT.items(), zip(*runs, strict=True), strict=True):
        first, held = rows[0], sum(row.lower <= exact <= row.upper for row in rows)
        print(
            f"{name} = {exact:.3f}: first run {first.value:.2f} ({first.lower:.2f} to"
            f" {first.upper:.2f}), held in {held} of {RUNS}"
        )


if __name__ == "__main__":
    main()
