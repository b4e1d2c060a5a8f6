"""One analysis of a local file, by the same code as the routes."""

import atexit
import gc
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import typer

from app.analysis import Analysis, AnalysisResult
from app.cli.flags import Flag, read_json, usage_error
from app.cli.rule_flags import rule_hint
from app.cli.terminal import View, print_error, print_result, progress_bar
from app.datasets.convert import import_file, without_pandas
from app.datasets.dataset import Dataset
from app.errors import ServiceError
from app.execution import prepare_document
from app.memory import keep_freed_memory
from estimators.errors import DataError
from estimators.runner import Runner

# Each flag, and what was typed for it.
Typed = Sequence[tuple[Flag, bool | list[str] | None]]
UPLOAD_WORDS = {
    "--skip_rows": "--skip-rows",
    "dataset_id: ": "",
    "as_is=true": "--as-is",
    "its charset": "its --encoding",
    "name its Content-Encoding": "end its name with .gz, .bz2 or .zst",
}


@dataclass(frozen=True)
class Files:
    log: Path
    reading: dict[str, Any]  # How the log was saved: the keywords of `import_file`.
    request: Path | None
    html: Path | None


def run(analysis: Analysis[Any], files: Files, typed: Typed, view: View) -> None:
    with _clean_exit([flag for flag, _ in typed]), without_pandas():
        _check_report_path(files)
        keep_freed_memory()
        with _scratch() as scratch:
            result, settings = _answer(analysis, files, typed, scratch)
        try:
            if view.as_json:
                typer.echo(result.model_dump_json(indent=2, ensure_ascii=True))
            else:
                print_result(analysis.name, result.model_dump(mode="json"), settings, view)
        finally:  # A reader of the output who left early still wants the report.
            if files.html:
                from app.reports.page import render_report

                page = render_report(analysis.name, result.model_dump(mode="json"), settings)
                files.html.write_text(page, encoding="utf-8")


@contextmanager
def _scratch() -> Iterator[Path]:
    scratch = Path(tempfile.mkdtemp(prefix="ope-"))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if scratch.exists():  # Windows deletes no file that an array still maps.
            atexit.register(shutil.rmtree, scratch, ignore_errors=True)
            atexit.register(gc.collect)  # Which runs first.


def _answer(
    analysis: Analysis[Any], files: Files, typed: Typed, scratch: Path
) -> tuple[AnalysisResult, dict[str, Any]]:
    """The result, and the settings that reproduce it."""
    request = read_json(files.request) if files.request else {}
    with progress_bar() as progress:
        dataset = import_file(files.log, scratch, **files.reading)
        for flag, given in typed:
            if given is not None:
                flag.put(request, given, _column_test(dataset))
        request["dataset_id"] = files.log.name

        def open_table(name: str) -> Dataset:
            return import_file(Path(name), Path(tempfile.mkdtemp(dir=scratch)))

        prepared = prepare_document(analysis, request, lambda _: dataset, open_table=open_table)
        return prepared.run(Runner(progress)), prepared.settings


def _column_test(dataset: Dataset) -> Callable[[str], bool]:
    def is_column(name: str) -> bool:
        try:
            return dataset.find(name) is not None
        except DataError:  # Several columns match, which the request's own check reports.
            return True

    return is_column


def _check_report_path(files: Files) -> None:
    """Before the work, so that a long run is not lost, and nor is the log."""
    if (path := files.html) is None:
        return
    if not path.parent.is_dir() or path.is_dir():
        raise usage_error(f"--html needs a file in a folder that exists, not {path}.")
    inputs = [file for file in (files.log, files.request) if file and file.exists()]
    if path.exists() and any(map(path.samefile, inputs)):
        raise usage_error(f"--html would overwrite {path}, which is an input.")
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise usage_error(f"--html would overwrite {path}, which is not an .html file.")


@contextmanager
def _clean_exit(flags: list[Flag]) -> Iterator[None]:
    """A foreseen fault is one message. A signal unwinds the stack, which removes scratch files."""
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP", "SIGBREAK"):  # No system has all three.
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except ServiceError as error:
        _fail(_in_flags(error.problem.detail) + _flag_hint(error.problem.field, flags), 2)
    except BrokenPipeError:
        raise  # Typer ends quietly, as `| head` expects.
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), 1)
    except MemoryError:
        _fail("There is too little memory for this analysis.", 1)


def _in_flags(message: str) -> str:
    """Advice on reading a file is worded for an upload."""
    message = re.sub(r"\b(decimal|quotes|skip_rows|sheet)=", r"--\1 ", message)
    message = re.sub(r"\bset (\w+) to null", _as_none, message)
    for words, flag in UPLOAD_WORDS.items():
        message = message.replace(words, flag)
    return message


def _as_none(advice: re.Match[str]) -> str:
    return f"give --{advice[1].replace('_', '-')} none"


def _flag_hint(field: str | None, flags: list[Flag]) -> str:
    """Messages name the request's fields, so say how the one at fault is typed."""
    if field == "policies":
        return " Name each policy with --policy-action, --policy-scores or their kin."
    if hint := rule_hint(field or "", flags):
        return hint
    first, last = (field or "").partition(".")[0], (field or "").rpartition(".")[2]
    # A fault in the data names its field alone; any other names the whole path.
    for part in (first, "data", "policies"):
        for flag in flags:
            if (flag.path[0], flag.path[-1]) == (part, last):
                return f" See {flag.names[0]} in --help."
    return ""


def _fail(message: str, status: int) -> NoReturn:
    print_error(message)
    raise typer.Exit(status)
