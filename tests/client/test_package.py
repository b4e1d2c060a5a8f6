"""The client as its users install it."""

import os
import subprocess
import sys
import zipfile
from email import message_from_bytes

import pytest

from tests.support.server import ROOT

SCRIPT = """
import sys

import app
import ope_client

log = {"reward": [1, 3], "pscore": [0.5, 0.5], "evaluation_policy_pscore": [0.25, 0.75]}
with ope_client.Client(sys.argv[1]) as client:
    result = client.estimate(log, step_per_trajectory=1, estimators=["pdis"])
print(app.OWNER, result["pdis"].value, "pdis" in str(result), ope_client.__file__)
"""
TYPED = """
from ope_client import Client

client = Client()
value: float | None = client.estimate("log.csv", reward="r", gamma=0.9).estimates[0].value
decision: str = client.submit.compare(client.upload("log.csv")).wait()["new"].decision
client.estimate("log.csv", gama=0.9)
client.estimate("log.csv").estimatez
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder that holds the built wheel, unpacked."""
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT / "client", check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return folder


def run(site, folder, *arguments):
    env = os.environ | {"PYTHONPATH": str(site)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_it_needs_only_httpx_and_numpy(site):
    metadata = message_from_bytes(next(site.glob("*.dist-info/METADATA")).read_bytes())
    assert [line.split(">")[0] for line in metadata.get_all("Requires-Dist")] == ["httpx", "numpy"]


def test_it_works_in_a_project_with_its_own_app_package(site, server, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("OWNER = 'theirs'")
    for absent in ("estimators", "pandas", "pydantic", "pyarrow", "rich", "scipy", "fastapi"):
        (tmp_path / f"{absent}.py").write_text("raise ImportError")
    done = run(site, tmp_path, "-c", SCRIPT, server.url)
    assert done.stdout.split() == ["theirs", "2.5", "True", f"{site}/ope_client/__init__.py"], (
        done.stderr
    )


def test_a_type_checker_sees_its_types(site, tmp_path):
    (tmp_path / "script.py").write_text(TYPED)
    # To check these would take most of the time.
    others = "[mypy-numpy.*,httpx.*,pandas.*]\nfollow_imports = skip\nfollow_imports_for_stubs = 1"
    (tmp_path / "mypy.ini").write_text(f"[mypy]\n{others}")
    report = run(site, tmp_path, "-m", "mypy", "--strict", "script.py").stdout
    errors = [line for line in report.splitlines() if ": error:" in line]
    assert len(errors) == 2, report
    assert '"gama"' in errors[0]
    assert '"estimatez"' in errors[1]
