"""The `ope` command."""

import os
import sys

import typer

from app.cli.serve import serve, worker

# Loading the analyses takes longer than `ope --help` may, so it lists them from here. A command
# itself comes from the analyses table alone, and a test holds these lines to that table.
SUMMARIES = {
    "estimate": "What is this policy worth?",
    "compare": "Which of these policies is best, and does it beat the baseline?",
    "distribution": "How is its return spread, and how bad is the tail?",
    "state-values": "What is each state, and each action in it, worth?",
    "improve": "Which greedy policy does the log suggest?",
    "expect": "What is E_p[f], from draws of q?",
}


def main() -> None:
    cli = typer.Typer(
        help="Off-policy evaluation: what another policy would have earned, from a log.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    chosen = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    for command, summary in SUMMARIES.items():
        cli.command(command, help=summary, short_help=summary)(lambda: None)
    if chosen not in (None, "serve", "worker"):
        _load(cli, chosen)
    for process in (serve, worker):
        cli.command(short_help=process.__doc__)(process)
    cli(prog_name="ope", windows_expand_args=False)  # A glob is one log, and we expand it.


def _load(cli: typer.Typer, command: str | None) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # We thread above BLAS.
    try:
        from app.analyses import ANALYSES
        from app.cli.commands import add_command
    except KeyboardInterrupt:
        sys.exit(130)
    for analysis in ANALYSES:
        if analysis.command == command:
            add_command(cli, analysis)
