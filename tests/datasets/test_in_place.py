"""A long dataset's parts are read where they lie, with the answers of the joined columns."""

import numpy as np
import pandas as pd
import pytest

from estimators import lazy
from tests.cli.conftest import ope
from tests.estimators.test_long_logs import leaves

__all__ = ["ope"]


@pytest.mark.parametrize(
    "command",
    [
        "estimate --random-state 0",
        "estimate --random-state 0 --where state=1,2 --policy-always 1 --cluster-id user",
        "compare --random-state 0 --policy-always 0 --segment state --metric gain=reward",
        "distribution --random-state 0 --n-bootstrap-samples 100",
        "improve --random-state 0",
        "state-values",
    ],
)
def test_each_analysis_answers_alike(ope, tmp_path, monkeypatch, command):
    def answer():
        result = ope(*command.split(), "log", "--step-per-trajectory", 1, "--json").json
        return leaves(result | {"dataset_id": None, "random_state": None})

    rng = np.random.default_rng(0)
    (tmp_path / "log").mkdir()
    for part in range(2):
        action, state, user = rng.integers([2, 3, 90], size=(200, 3)).T
        columns = {"action": action, "state": state, "user": user, "reward": rng.normal(size=200)}
        target = {"evaluation_policy_action_dist": list(rng.dirichlet([5, 5], 200))}
        pd.DataFrame(columns | target | {"pscore": 0.5}).to_parquet(f"log/{part}.parquet")
    joined = answer()
    monkeypatch.setattr(lazy, "MOST_KEPT", 0)
    assert answer() == [pytest.approx(x) if isinstance(x, float) else x for x in joined]
