"""The examples, against a real service."""

import re

import numpy as np
import pytest

from examples import blackjack, gridworld, one_state_loop, two_bumps
from ope_client import Client
from tests.support.server import ROOT


@pytest.fixture(autouse=True)
def _address(server, monkeypatch):
    monkeypatch.setenv("OPE_URL", server.url)


def test_blackjack_errors_fall_and_the_weighted_form_leads_early(tmp_path):
    with Client() as client:
        errors = blackjack.mean_square_errors(client, 15)
    ordinary, weighted = errors.T
    assert weighted[:3].sum() < ordinary[:3].sum()
    assert np.sqrt(errors[-1]).max() < 0.05
    blackjack.plot(errors, 15, tmp_path / "errors.svg")
    assert "<svg" in (tmp_path / "errors.svg").read_text()


@pytest.mark.parametrize(
    ("example", "page", "n_lines"),
    [(one_state_loop, "state-values", 6), (gridworld, "improvements", 3)],
)
def test_the_manual_shows_what_the_example_prints(example, page, n_lines, capsys):
    example.main()
    lines = capsys.readouterr().out.splitlines()[:n_lines]
    assert len(lines) == n_lines
    assert "\n".join(lines) in (ROOT / "docs/reference" / f"{page}.md").read_text()


def test_the_two_bump_intervals_hold_the_exact_values_as_often_as_they_should(capsys):
    two_bumps.main()
    hits = re.findall(r"held in (\d+) of 100", capsys.readouterr().out)
    # 95% intervals hold fewer than 88 of 100 about once in 700 times.
    assert [int(count) >= 88 for count in hits] == [True] * 4
