"""Stores a small data directory, for the tests that each stored format still opens.

Run it once for each new format, and keep the archives of the earlier ones:

    python -m scripts.store_fixture jobs
    python -m scripts.store_fixture datasets
"""

import json
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from app.datasets.manifest import FORMAT_VERSION
from app.jobs.folder import FORMAT
from tests.support import files
from tests.support.server import ROOT, Server
from tests.support.workloads import answer, bandit, ended, submit, upload

LOG = {
    "trajectory_id": ["a", "b", "a", "c", "b", "c"],
    "step": [0, 0, 1, 0, 1, 1],
    "state": ["ill", "ill", "well", "ill", "ill", "well"],
    "action": [0, 1, 1, 0, 0, 1],
    "reward": [0.5, 1.0, 2.0, -1.0, 0.25, 3.0],
    "pscore": [0.5] * 6,
    "evaluation_policy_action_dist": [[0.25, 0.75]] * 6,
    "lactate": [1.5, None, 2.5, None, 1.0, 0.5],
}


def fill_datasets(data_dir):
    first = {name: cells[:3] for name, cells in LOG.items()}
    second = {name: cells[3:] for name, cells in reversed(LOG.items())}
    with Server(data_dir, workers=0) as server, server.client() as http:
        files.upload(
            http, second, ".parquet", append_to=files.upload(http, first, ".csv", name="log")
        )
        server.stop()
    for path in data_dir.glob("jobs.sqlite*"):
        path.unlink()
    shutil.rmtree(data_dir / "jobs")
    expected = {"id": "log", "csv": files.file_bytes(LOG, ".csv").decode()}
    (data_dir / "expected.json").write_text(json.dumps(expected))


def fill_jobs(data_dir):
    with Server(data_dir) as server, server.client() as http:
        body = upload(http, bandit(8))
        expected = {"body": body, "answer": answer(http, body)}
        expected["finished"] = ended(http, submit(http, body, **{"Idempotency-Key": "first"}))
        server.stop()
    with Server(data_dir, workers=0) as server, server.client() as http:
        expected["pending"] = submit(http, body)
        server.stop()
    with closing(sqlite3.connect(data_dir / "jobs.sqlite")) as database:
        database.execute("UPDATE workflow_status SET executor_id = NULL")  # It names this host.
        database.commit()
        database.execute("VACUUM")
    (data_dir / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    kind = sys.argv[1]
    fill, version = {"jobs": (fill_jobs, FORMAT), "datasets": (fill_datasets, FORMAT_VERSION)}[kind]
    target = ROOT / "tests" / kind / "stored" / f"format-{version}.tar.gz"
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder))
        with tarfile.open(target, "w:gz") as archive:
            archive.add(folder, ".")
