import pytest

from tests.support.server import Server
from tests.support.workbench import KEY, Workbench


@pytest.fixture(scope="session")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("locked"), api_key=KEY) as running:
        yield running


@pytest.fixture(scope="module")
def profile(browser):
    """A new window costs more than most tests, so one stays open."""
    context = browser.new_context()
    context.new_page()
    return context


@pytest.fixture
def visit(profile):
    """Opens the page in a new tab. The page keeps nothing beyond its tab but the cookie."""
    opened = []

    def open_page(server, at="/"):
        opened.append(Workbench(profile, server, at))
        return opened[-1]

    yield open_page
    try:
        for each in opened:
            each.close()
    finally:
        for tab in profile.pages[1:]:
            tab.close()
        profile.clear_cookies()
        profile.clear_permissions()


@pytest.fixture
def bench(visit, server):
    return visit(server)
