"""The life of a dataset on disk."""

import errno
import json
import os
import time
from pathlib import Path

import numpy as np
import pytest

from app.datasets import derived
from app.datasets.dataset import Dataset
from app.datasets.store import DatasetStore
from app.errors import ServiceError

TABLE = {"reward": [1.5, 2.5], "action": ["b", "a"]}


@pytest.fixture
def store(tmp_path):
    return DatasetStore(tmp_path / "store", 10**9, 10**9, 0)


@pytest.fixture
def id(store, load):
    return store.add(load(TABLE).path)


def status(call, *arguments):
    with pytest.raises(ServiceError) as caught:
        call(*arguments)
    return caught.value.problem.status


def order():
    return {"order": np.array([1, 0]), "none": np.array([], int)}


def never():
    raise AssertionError("built twice")


def test_only_an_id_reaches_a_path(store, id):
    for name in ("", "..", "staging", f"../store/{id}", id + "\n", id + "/", "\0", "0" * 40):
        assert status(store.open, name) == status(store.delete, name) == 404


def test_a_job_keeps_its_dataset_through_a_deletion(store, id, tmp_path):
    store.open(id).derived(("order",), order)
    linked = store.open(id).link_to(tmp_path / "job" / "data")
    store.delete(id)
    assert linked.numbers("reward").tolist() == [1.5, 2.5]
    assert linked.labels("action").codes.tolist() == [1, 0]
    assert linked.derived(("order",), never)["order"].tolist() == [1, 0]


def test_a_file_system_without_links_gets_copies(store, id, tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.EXDEV, "another device")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    assert store.open(id).link_to(tmp_path / "job").numbers("reward").tolist() == [1.5, 2.5]


def test_a_request_in_flight_gets_its_numbers_or_a_404(store, id, tmp_path):
    dataset = store.open(id)
    reward = dataset.numbers("reward")
    store.delete(id)
    assert reward.tolist() == [1.5, 2.5]
    assert status(dataset.numbers, "reward") == status(dataset.labels, "action") == 404
    assert status(dataset.link_to, tmp_path / "job") == 404
    assert dataset.derived(("order",), order)["order"].tolist() == [1, 0]
    assert [path.name for path in store.root.rglob("*")] == ["staging"]


def test_what_is_derived_is_built_once_and_may_be_lost(store, id):
    store.open(id).derived(("a", "b"), order)
    assert store.open(id).derived(("a", "b"), never)["order"].tolist() == [1, 0]
    assert store.open(id).derived(("a,b",), dict) == {}
    for damage in (Path.unlink, lambda path: path.write_bytes(b"")):
        damage(next(store.root.rglob("derived/*/0.npy")))
        store.open(id).derived(("a", "b"), order)
        assert store.open(id).derived(("a", "b"), never)["order"].tolist() == [1, 0]


def test_what_is_derived_stays_within_bounds(store, id):
    Dataset(store.root / id, min_free_bytes=2**60).derived(("full",), order)
    assert not list(store.root.rglob("derived/*"))
    for key in range(derived.MAX_ENTRIES + 3):
        store.open(id).derived((str(key),), order)
    assert len(list(store.root.rglob("derived/*"))) == derived.MAX_ENTRIES


def test_a_sweep_spares_live_uploads(store, id):
    dead = store.root / "staging" / "dead"
    dead.mkdir()
    with store.workspace() as live:
        DatasetStore(store.root, 1, 1, 0).sweep()
        assert (live.exists(), dead.exists()) == (True, False)
    assert not list(dead.parent.iterdir())
    assert store.ids() == [id]


def test_datasets_expire_from_their_last_use(store, id, load):
    used = store.add(load(TABLE).path)
    for each in (id, used):
        os.utime(store.root / each, (0, time.time() - 3600))
    store.open(id)
    store.use(used)
    assert store.delete_unused(60) == [id]
    assert store.ids() == [used]


def test_another_version_of_the_format_is_not_misread(store, id):
    path = store.root / id / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
    assert status(store.open, id) == 409
    store.delete(id)


def test_version_1_of_the_format_opens(tmp_path):
    """Written out by hand, so that a change to the writer cannot carry this test along."""
    fault = {"row": 0, "message": "'b' is not a number"}
    common = {"n_rows": 2, "width": None, "fault": None, "has_text": True}
    columns = [
        common | {"name": "reward", "type": "float", "has_text": False},
        common | {"name": "action", "type": "text", "fault": fault},
        common | {"name": "done", "type": "boolean"},
    ]
    arrays = {
        "0": [1.5, 2.5],
        "1.text": np.frombuffer(b"ba", np.uint8),
        "1.offsets": [0, 1, 2],
        "2": [False, True],
        "2.text": np.frombuffer(b"FalseTrue", np.uint8),
        "2.offsets": [0, 5, 9],
    }
    for name, values in arrays.items():
        np.save(tmp_path / f"{name}.npy", values)
    manifest = {"format_version": 1, "created_at": "2027-01-01T00:00:00Z", "source_format": "csv"}
    manifest |= {"n_rows": 2, "columns": columns, "totals": None}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    dataset = Dataset(tmp_path).link_to(tmp_path / "job")
    assert dataset.numbers("reward").tolist() == [1.5, 2.5]
    assert dataset.labels("action").label(0) == "b"
    assert dataset.flags("done").tolist() == [False, True]
