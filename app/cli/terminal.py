"""A result as terminal text: the report's own answer, verdict and tables."""

import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import typer
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from app.reports.outline import TRUST, outline, sentence
from app.reports.parts import Badge, Json, Report, Section, Table
from app.reports.phrases import clusters
from app.reports.wording import counted, label

MAX_WIDTH = 100
_COLOURS = {
    "ok": "green",
    "better": "green",
    "holds": "green",
    "breached": "red",
    "caution": "yellow",
    "unreliable": "red",
    "worse": "red",
}


@dataclass(frozen=True)
class View:
    """How to print a result. `truth` is a value that the user knows, to show beside it."""

    as_json: bool
    details: bool
    truth: float | None


@contextmanager
def progress_bar() -> Iterator[Callable[[float], None]]:
    """A bar on stderr, if that is a terminal. It pulses until the first fraction is known."""
    if not sys.stderr.isatty():
        yield lambda fraction: None
        return
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda fraction: bar.update(
            task, description="Computing", total=1, completed=fraction
        )


def print_error(message: str) -> None:
    typer.echo(f"Error: {_printable(message)}", err=True)


def print_result(analysis: str, result: Json, settings: Json, view: View) -> None:
    # Only `Text` is printed, never a string, so nothing that a user wrote is read as markup.
    console = Console(soft_wrap=True)
    width = min(console.width, MAX_WIDTH)
    report = outline(analysis, result, settings)
    tables = [section for section in report.sections if isinstance(section.body, Table)]
    parts = [
        _answer(report, view.truth, width),
        _verdict(report, result, width),
        *(
            _table(section, view.details, width)
            for section in tables[: None if view.details else 1]
        ),
        _remarks(report, result, view.details, width),
        _footer(result, view.details, width),
    ]
    text = Text("\n\n").join(Text("\n").join(lines) for part in parts if (lines := list(part)))
    encoding = console.encoding
    if not encoding.startswith("utf"):  # A minus must not become "?", which would hide the sign.
        text = Text(text.plain.replace("−", "-").encode(encoding, "replace").decode(encoding))
    console.print(text)


def _answer(report: Report, truth: float | None, width: int) -> Iterator[Text]:
    yield _prose(report.answer, width, "bold")
    if truth is not None:
        yield Text(f"The true value is {truth:.15g}.")
    yield _prose(report.detail, width)


def _verdict(report: Report, result: Json, width: int) -> Iterator[Text]:
    heading = f"Reliability: {report.reliability}. {TRUST[report.reliability][0]}."
    yield _prose(heading, width, _COLOURS[report.reliability])
    for code in report.reasons:
        yield _prose(f"  {code}: {sentence(code, result)}", width, indent="    ")


def _table(section: Section, details: bool, width: int) -> Iterator[Text]:
    """No cell is cut short to fit: a number that lost digits would still look like one."""
    table = section.body
    assert isinstance(table, Table)
    places = [i for i in range(len(table.columns)) if details or table.role(i) != "reasons"]
    header = [Text(table.columns[place], "bold") for place in places]
    rows = [header, *([_cell(row[place]) for place in places] for row in table.rows)]
    for place, column in zip(places, zip(*rows, strict=True), strict=True):
        most = max(cell_len(cell.plain) for cell in column)
        for cell in column:
            cell.align("right" if table.role(place) == "number" else "left", most)
    yield _prose(section.title, width, "underline")
    for row in rows:
        line = Text("  ").join(row)
        line.rstrip()
        yield line
    if table.total > len(table.rows):
        yield Text(f"Shown: {len(table.rows):,} of {table.total:,} rows. --json has them all.")
    if section.caption:
        yield _prose(section.caption, width)


def _cell(cell: str | Badge) -> Text:
    if isinstance(cell, Badge):
        return Text(cell.tone, _COLOURS.get(cell.tone, ""))
    return Text(_printable(cell))


def _remarks(report: Report, result: Json, details: bool, width: int) -> Iterator[Text]:
    for code in report.other_reasons if details else ():
        if code not in report.reasons:
            yield _prose(f"{code}: {sentence(code, result)}", width, indent="  ")
    for note in result["notes"]:
        yield _prose(f"Note: {note}", width, indent="  ")


def _footer(result: Json, details: bool, width: int) -> Iterator[Text]:
    sizes = {"n_trajectories": "episode", "n_steps": "step", "n_samples": "draw"}
    facts = [counted(result[key], unit) for key, unit in sizes.items() if key in result]
    text = ", ".join([*facts, *clusters(result), f"--random-state {result['random_state']}"]) + "."
    if not details:
        text += " For reasons and more, add --details."
    yield _prose(text, width, "dim")


def _prose(text: str, width: int, style: str = "", indent: str = "") -> Text:
    wrapper = textwrap.TextWrapper(width, subsequent_indent=indent, break_on_hyphens=False)
    wrapper.break_long_words = False
    return Text(wrapper.fill(_printable(text)), style)


def _printable(text: str) -> str:
    """Control characters are spelt out, so that a file's text cannot steer the terminal."""
    return text if text.isprintable() else "".join(map(label, text))
