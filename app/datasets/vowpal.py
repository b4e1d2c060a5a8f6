"""Vowpal Wabbit's contextual-bandit logs: `--cb` and `--cb_adf` text, and DSJSON.

As in Vowpal Wabbit, an example with no label is passed over. Features are not read.
"""

from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from app.datasets.errors import quote, unreadable
from app.datasets.lines import in_batches, json_lines, numbered_lines

COLUMNS = ("action", "reward", "pscore")
DSJSON_COLUMNS = (*COLUMNS, "sample_weight", "EventId", "Timestamp")
Row = tuple[object, ...]


def read_vowpal(path: Path, dsjson: bool) -> Iterator[pa.RecordBatch]:
    rows = _decisions(path) if dsjson else _adf_examples(path) if _is_adf(path) else _examples(path)
    names = ("step_per_trajectory", *(DSJSON_COLUMNS if dsjson else COLUMNS))
    return in_batches(names, ((1, *row) for row in rows))


def _words(line: str) -> list[str]:
    """A line's label. A last word that begins with ' or touches the bar is a tag."""
    label = line.partition("|")[0]
    words = label.split()
    tagged = words and (words[-1][0] == "'" or ("|" in line and not label[-1].isspace()))
    return words[:-1] if tagged and words[-1].count(":") < 2 and words != ["shared"] else words


def _label(number: int, line: str) -> Row | None:
    """The logged action, its reward and its chance. Words with no colon list actions on offer."""
    labels = [word.split(":") for word in _words(line) if ":" in word]
    if "|" not in line or len(labels) > 1 or (labels and len(labels[0]) != 3):
        raise unreadable(
            f"Line {number}, {quote(line)}, is not action:cost:probability | features."
        )
    if not labels:
        return None
    action, cost, probability = labels[0]
    return action, _reward(number, cost), probability


def _reward(number: int, cost: Any) -> float:
    try:
        return 0.0 - float(cost)
    except (TypeError, ValueError):
        raise unreadable(f"Line {number} has the cost {quote(cost)}, not a number.") from None


def _blocks(lines: Iterator[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    return (list(block) for filled, block in groupby(lines, lambda x: bool(x[1])) if filled)


def _is_adf(path: Path) -> bool:
    """There an example is a block, with a line for each action and a label on one of them."""
    blocks = [
        [_words(x) for _, x in block] for block in _blocks(islice(numbered_lines(path), 5000))
    ]
    labelled = [sum(":" in "".join(words) for words in block) for block in blocks]
    fitting = sum(count == 1 < len(block) for count, block in zip(labelled, blocks, strict=True))
    return any(block[0] == ["shared"] for block in blocks) or 2 * fitting > sum(map(bool, labelled))


def _examples(path: Path) -> Iterator[Row]:
    return (row for number, x in numbered_lines(path) if x and (row := _label(number, x)))


def _adf_examples(path: Path) -> Iterator[Row]:
    """The action is the place of its line, from 0: the number in the label means nothing."""
    for block in _blocks(numbered_lines(path)):
        actions = block[1:] if _words(block[0][1]) == ["shared"] else block
        rows = [(at, *row[1:]) for at, line in enumerate(actions) if (row := _label(*line))]
        if len(rows) > 1 or any(_words(line) == ["shared"] for _, line in actions):
            raise unreadable(
                f"The lines from {block[0][0]} hold several examples. End each with a blank line."
            )
        yield from rows


def _decisions(path: Path) -> Iterator[Row]:
    for number, event in json_lines(path):
        if "_outcomes" in event or "_label_ca" in event:
            raise unreadable(f"Line {number} is a slate or a continuous action, which is not read.")
        dropped = event.get("pdrop", 0)
        if not (isinstance(dropped, int | float) and 0 <= dropped <= 1):
            raise unreadable(f"Line {number} has the pdrop {quote(dropped)}, not a probability.")
        if event.get("_skipLearn") or dropped == 1 or "_label_probability" not in event:
            continue
        index = event.get("_labelIndex")
        yield (
            event.get("_label_Action", index + 1 if isinstance(index, int) else None),
            _reward(number, event["_label_cost"]) if "_label_cost" in event else None,
            event["_label_probability"],
            1 / (1 - dropped),
            event.get("EventId"),
            event.get("Timestamp"),
        )
