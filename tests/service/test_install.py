"""Installed outside the checkout, `ope serve` answers and runs a job."""

import shutil
import subprocess
import sys

import pytest

from tests.support.server import ROOT, Server
from tests.support.workloads import answer, bandit, ended, submit, upload

OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments, *OFFLINE], check=True)


def wheel(folder):
    pip("wheel", ROOT, "--wheel-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_serves_from_a_project_that_has_its_own_app(tmp_path, monkeypatch, source):
    site, project = tmp_path / "site", tmp_path / "project"
    pip("install", source(tmp_path), "--target", site)
    (project / "app").mkdir(parents=True)
    (project / "app" / "__init__.py").write_text("raise SystemExit('the wrong app')")
    monkeypatch.setenv("PYTHONPATH", str(site))
    installed = Server("data", program=[sys.executable, site / "bin" / "ope"], cwd=project)
    with installed, installed.client() as http:
        done = ended(http, submit(http, stored := upload(http, bandit())))
        assert done["result"] == answer(http, bandit()) | {"dataset_id": stored["dataset_id"]}
        assert http.get(f"/v1/jobs/{done['id']}/report").status_code == 200
    assert (project / "data" / "jobs.sqlite").exists()
