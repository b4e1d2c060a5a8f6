"""RLlib's JSON batches: a line holds many steps, as an array for each column."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from app.datasets.errors import check_width, unreadable
from app.datasets.lines import in_batches, json_lines

# By default RLlib pickles the observations. They are never loaded, and this stands in each cell.
PICKLED = "[pickled: set output_compress_columns=[]]"
_TYPE = re.compile(rb'(?<!\\)"type"\s*:\s*"(Sample|MultiAgent)Batch"')


def holds_batches(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_TYPE.search(file.readline(1 << 24)))


def read_batches(path: Path) -> Iterator[pa.RecordBatch]:
    names = list(dict.fromkeys(name for batch in _batches(path) for name in batch))
    check_width(len(names))
    rows = (
        row
        for batch in _batches(path)
        for row in zip(*(batch.get(n, [None] * len(batch["rewards"])) for n in names), strict=True)
    )
    return in_batches(names, rows)


def _batches(path: Path) -> Iterator[dict[str, list[Any]]]:
    policies: set[str] = set()
    for number, record in json_lines(path):
        if record.get("type") == "MultiAgentBatch":
            policies.update(record["policy_batches"])
            if len(policies) > 1:
                raise unreadable(
                    f"Line {number} has the steps of a second policy. Write a log for each."
                )
            [record] = record["policy_batches"].values()
        if not isinstance(rewards := record.get("rewards"), list):
            raise unreadable(f"Line {number} is an RLlib batch with no list of rewards.")
        record.pop("type", None)
        yield {
            name: [PICKLED] * len(rewards) if isinstance(cells, str) else cells
            for name, cells in record.items()
            if isinstance(cells, str) or (isinstance(cells, list) and len(cells) == len(rewards))
        }
