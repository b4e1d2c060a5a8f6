"""An analysis frees its arrays as it returns, and does not wait for the garbage collector."""

import gc

import numpy as np
import pytest

from estimators import compare, estimate, estimate_distributions, improve, make_log, state_values
from tests.support.contests import split
from tests.support.worlds import random_world

BOUNDED = {"ci": "betting", "return_range": (-99, 99)}
WORKS = {
    "estimate": lambda data: estimate(make_log(**data)),
    "slots": lambda data: estimate(make_log(**data, marginal_pscore=data["pscore"])),
    "compare": lambda data: compare(*split({"new": data})),
    "compare by bounds": lambda data: compare(*split({"new": data}), **BOUNDED),
    "distributions": lambda data: estimate_distributions(make_log(**data), n_bootstrap_samples=200),
    "state values": lambda data: state_values(make_log(**data)),
    "improve": lambda data: improve(make_log(**data)),
}


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("work", WORKS)
def test_nothing_of_the_library_is_left_in_a_cycle(work, horizon):
    data = random_world(0, horizon=horizon).sample(np.random.default_rng(0), 100, exact=False)
    gc.freeze()  # What came before is not searched.
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        WORKS[work](data)
        gc.collect()
        left = {type(each) for each in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.unfreeze()
    assert not [kind for kind in left if kind.__module__.startswith("estimators")]
