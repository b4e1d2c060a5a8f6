"""The manual's pages do what they say, and the example is what its script makes."""

import re
import runpy

import numpy as np
import pytest

from tests.support.manual import blocks, check_output, run_page
from tests.support.server import ROOT
from tests.support.worlds import World

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
# The commands in the pages of measurements are benchmarks, which take many minutes.
RUNNABLE = [
    str(page.relative_to(ROOT))
    for page in PAGES
    if page.stem not in ("accuracy", "speed") and blocks(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", RUNNABLE)
def test_a_page_runs_and_prints_what_it_shows(page, server, tmp_path):
    assert any(run_page(ROOT / page, tmp_path, server.url))


def test_the_index_leads_to_every_page():
    docs = ROOT / "docs"
    linked = re.findall(r"\]\(([^)#]*)", (docs / "README.md").read_text("utf-8"))
    assert {docs / name for name in [*linked, "README.md"]} == set(docs.rglob("*.md"))


def test_every_link_between_pages_leads_somewhere():
    links = [
        (page.parent / (target or page.name), anchor)
        for page in PAGES
        for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text("utf-8"))
    ]
    assert len(links) > 50
    for file, anchor in links:
        assert file.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, (file, anchor)


def test_blocks_are_paired_with_the_output_right_after_them():
    page = (
        "```sh\none\n```\n\n```text\n1\n```\n"
        "<!-- not run: slow -->\n```sh\ntwo\n```\n\n```text\n2\n```\n"
        "```python\nthree\n```\nProse.\n```text\n3\n```\n"
    )
    assert [(block.code, block.output) for block in blocks(page)] == [
        ("one\n", "1\n"),
        ("three\n", ""),
    ]


@pytest.mark.parametrize("shown", ["a 2", "a", "b 2\na 1", "a 1\na 1"])
def test_output_that_differs_from_the_page_fails(shown):
    check_output("a 1\n...\nb ...", "a   1\nother\nb 2\n")
    with pytest.raises(AssertionError, match="The page shows"):
        check_output(shown, "a   1\nother\nb 2\n")


def test_a_command_that_fails_fails_the_page(tmp_path):
    (page := tmp_path / "page.md").write_text("```sh\nfalse | cat\ntrue\n```\n")
    with pytest.raises(AssertionError, match="false"):
        run_page(page, tmp_path, "http://127.0.0.1:1")


def test_the_clinic_log_is_its_scripts_and_its_true_values_are_right(tmp_path):
    clinic = runpy.run_path(str(ROOT / "examples/clinic.py"))
    clinic["write"](tmp_path / "clinic.csv")
    assert (tmp_path / "clinic.csv").read_text() == (ROOT / "examples/clinic.csv").read_text()
    rewards, doctors = clinic["DAYS"] * clinic["GOOD_DAY"], clinic["DOCTORS"]
    world = World(clinic["START"], clinic["MOVES"], rewards, doctors, doctors, clinic["VISITS"])
    expected = {"doctors": world.value}
    for name, choices in clinic["CANDIDATES"].items():
        target = np.eye(3)[[clinic["ACTIONS"].index(choice) for choice in choices]]
        expected[name] = world.with_target(target).value
    assert clinic["true_values"]() == pytest.approx(expected)
    assert [round(value, 2) for value in expected.values()] == [76.51, 83.64, 68.23, 73.67]
