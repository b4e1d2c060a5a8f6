import os

import pytest
from playwright.sync_api import sync_playwright

from tests.support.browser import CHROMIUM
from tests.support.postgres import Postgres, find_programs
from tests.support.server import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One real service with default settings, shared by all tests of a process."""
    with Server(tmp_path_factory.mktemp("data")) as running:
        yield running


@pytest.fixture(scope="session")
def http(server):
    with server.client() as client:
        yield client


@pytest.fixture(scope="session")
def postgres():
    if not find_programs():
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as tool:
        yield tool.chromium.launch(executable_path=CHROMIUM)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skipped test fails, so that a missing tool cannot hide a fault."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped when CI=true. {report.longrepr[2]}"
    return report
