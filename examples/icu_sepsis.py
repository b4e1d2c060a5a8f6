"""What would survival be if ICU clinicians followed a bolder policy? Asks a running service twice.

Both jobs read the same 5,000 simulated stays. The first is given the exact Q and ρ from the MDP.
The second has only the states, as a real log would, and the service fits the rest.

    pip install --no-deps icu-sepsis
    ope serve &
    python -m examples.icu_sepsis [URL]
"""

import sys

import numpy as np

from benchmarks.worlds.sepsis import Sepsis
from ope_client import Client

EPISODES = 5000


def main(url=None):
    world = Sepsis()
    print(f"True chance of survival under the target: {world.value:.4f}")
    with Client(url) as client:
        for exact, title in [(True, "With the exact Q and ρ"), (False, "With states alone")]:
            data = world.sample(np.random.default_rng(0), EPISODES, exact)
            job = client.submit.estimate(
                data, estimators=["sm_sndr", "dm", "sntis"], random_state=0
            )
            print(f"\n{title}\n{job.wait()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
