import pytest

from estimators import lazy
from estimators.data import episodes


@pytest.fixture(params=["one panel", "many panels"])
def panels(request, monkeypatch):
    """Small logs fit one panel; with these sizes they are cut as large ones are."""
    if request.param == "many panels":
        monkeypatch.setattr(episodes, "PADDING_CELLS", 0)
        monkeypatch.setattr(episodes, "PANEL_EPISODES", (2, 3))
        monkeypatch.setattr(lazy, "MOST_KEPT", 0)
