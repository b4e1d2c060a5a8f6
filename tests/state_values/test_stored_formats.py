"""A checkpoint of each format, as its release wrote it, still takes a new batch."""

import json
from pathlib import Path

import pytest

from tests.support.rows import alike


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda f: f.stem
)
def test_a_stored_checkpoint_merges_with_a_batch(http, file):
    stored = json.loads(file.read_text())
    first = {"cluster_id": [*"wxyz"], "sample_weight": [1] * 4} | stored["data"]
    second = first | {"cluster_id": [*"ddee"], "reward": first["reward"][::-1]}
    both = {name: first[name] + second[name] for name in first}
    ci = "auto" if "whole" in stored["checkpoint"] else "score"
    merged, whole = (
        http.post("/v1/state-values", json=body).json()
        for body in ({"data": second, "previous": stored}, {"data": both, "ci": ci})
    )
    assert ("score intervals" in " ".join(merged["notes"])) == (ci == "score")
    assert merged["n_clusters"] == whole["n_clusters"]
    kept = "behavior" in stored["checkpoint"]["states"]
    for table in ("states", "actions"):
        for row in () if kept else whole[table]:
            row["behavior_value"] = None
        assert all(alike(*rows, 1e-9) for rows in zip(merged[table], whole[table], strict=True))
