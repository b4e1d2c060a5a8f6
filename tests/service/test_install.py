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


def test_a_git_url_installs_every_file_and_the_command(tmp_path):
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        pytest.skip("this is not a git checkout")
    pip("install", f"git+{ROOT.as_uri()}", "--target", tmp_path, "--no-compile")
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD", "app", "estimators"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        assert (tmp_path / name).is_file()
    command, env = [sys.executable, tmp_path / "bin" / "ope", "--help"], {"PYTHONPATH": tmp_path}
    assert b"serve" in subprocess.check_output(command, cwd=tmp_path / "bin", env=env)


def test_a_wheel_serves_from_a_project_that_has_its_own_app(tmp_path, monkeypatch):
    site, project = tmp_path / "site", tmp_path / "project"
    pip("install", ROOT, "--target", site)  # It builds the wheel.
    (project / "app").mkdir(parents=True)
    (project / "app" / "__init__.py").write_text("raise SystemExit('the wrong app')")
    monkeypatch.setenv("PYTHONPATH", str(site))
    installed = Server("data", program=[sys.executable, site / "bin" / "ope"], cwd=project)
    with installed, installed.client() as http:
        done = ended(http, submit(http, stored := upload(http, bandit())))
        assert done["result"] == answer(http, bandit()) | {"dataset_id": stored["dataset_id"]}
        assert http.get(f"/v1/jobs/{done['id']}/report").status_code == 200
    assert (project / "data" / "jobs.sqlite").exists()
