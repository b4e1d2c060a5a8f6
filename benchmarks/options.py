"""The options that mean the same in every benchmark."""

from pathlib import Path
from typing import Annotated

from typer import Option

Logs = Annotated[int, Option(help="Logs drawn from each world.")]
Only = Annotated[
    list[str] | None, Option(help="Only the rows whose name holds this text. May be repeated.")
]
Scale = Annotated[float, Option(help="A factor on the size of each log, for a quick trial.")]
Python = Annotated[Path, Option(help="An interpreter that has the peers.")]
PEERS = Path(__file__).parents[1] / ".venv-peers/bin/python"


def wanted(name, only):
    return not only or any(text in name for text in only)


def chosen(by_name, only):
    return [(name, each) for name, each in by_name.items() if wanted(name, only)]
