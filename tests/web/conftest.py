import pytest

from tests.support.server import Server
from tests.support.workbench import KEY, Workbench


@pytest.fixture(scope="session")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("locked"), api_key=KEY) as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens the page in a fresh browser profile."""
    opened = []

    def open_page(server, at="/"):
        opened.append(Workbench(browser.new_context(), server, at))
        return opened[-1]

    yield open_page
    for each in opened:
        each.close()


@pytest.fixture
def bench(visit, server):
    return visit(server)
