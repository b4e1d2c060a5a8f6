"""The command of an analysis: its flags, and its help in sections."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from app.analysis import Analysis
from app.cli.flags import Flag, flags_of
from app.cli.rule_flags import with_rule_flags
from app.cli.run import Files, run
from app.cli.terminal import View
from app.datasets.formats import Decimal, Quotes

EPILOG = (
    "A column that has a field's own name needs no flag. Give a list with commas, or by repeating"
    " its flag. For null, write `none` or `null`: `--ci none` gives points only."
)


class SectionedCommand(TyperCommand):
    """Plain help, since Rich's cuts long flags short, with the options still in their sections."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if record := param.get_help_record(ctx):
                title = getattr(param, "rich_help_panel", None) or "Input and output"
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def add_command(cli: typer.Typer, analysis: Analysis[Any]) -> None:
    command = cli.command(
        analysis.command, cls=SectionedCommand, help=analysis.question, epilog=EPILOG
    )
    command(_function(analysis))


def _function(analysis: Analysis[Any]) -> Callable[..., None]:
    """A function whose signature has a parameter for each flag, which is what Typer reads."""
    flags = sorted(with_rule_flags(flags_of(analysis.request)), key=lambda flag: flag.section)

    def function(
        file: Annotated[
            Path,
            typer.Argument(
                metavar="FILE",
                help="A file, whose suffix names its format; a folder; or a quoted glob.",
            ),
        ],
        encoding: Annotated[
            str | None, typer.Option(help="Of a text file that is not UTF-8 or UTF-16.")
        ] = None,
        decimal: Annotated[Decimal, typer.Option(help="A CSV file's decimal mark.")] = "point",
        skip_rows: Annotated[int, typer.Option(min=0, help="Lines above a CSV header.")] = 0,
        quotes: Annotated[
            Quotes, typer.Option(help="How a CSV file writes a quote inside a cell.")
        ] = "doubled",
        sheet: Annotated[
            str | None, typer.Option(metavar="NAME", help="Which sheet of a workbook.")
        ] = None,
        as_is: Annotated[
            bool, typer.Option("--as-is", help="Look for no totals, repeats or slips in labels.")
        ] = False,
        request: Annotated[
            Path | None,
            typer.Option(metavar="FILE.json", help="A request's JSON, which flags then override."),
        ] = None,
        json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
        details: Annotated[
            bool, typer.Option("--details", help="Print every table, and each row's reasons.")
        ] = False,
        html: Annotated[
            Path | None, typer.Option(metavar="FILE.html", help="Also write a report here.")
        ] = None,
        truth: Annotated[
            float | None, typer.Option(help="A known true value, to print beside the estimate.")
        ] = None,
        **typed: Any,
    ) -> None:
        layout = {"decimal": decimal, "skip_rows": skip_rows, "quotes": quotes, "as_is": as_is}
        files = Files(file, {"encoding": encoding, "sheet": sheet, **layout}, request, html)
        run(
            analysis, files, [(flag, typed[flag.key]) for flag in flags], View(json, details, truth)
        )

    left_out = ("typed",) if analysis.name == "estimates" else ("typed", "truth")
    own = [p for p in inspect.signature(function).parameters.values() if p.name not in left_out]
    parameters = [*own, *map(_parameter, flags)]
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function


def _parameter(flag: Flag) -> inspect.Parameter:
    kind: Any = bool | None if flag.is_switch else list[str] | None
    names = [f"{name}/--no{name[1:]}" for name in flag.names] if flag.is_switch else flag.names
    option = typer.Option(
        *names,
        metavar=None if flag.is_switch else flag.metavar,
        help=flag.help,
        rich_help_panel=flag.section,
    )
    annotation: Any = Annotated[kind, option]
    return inspect.Parameter(
        flag.key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
