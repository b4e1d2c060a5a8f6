"""Which of a dataset's rows an analysis reads, and the checks that they are its episodes' steps."""

from typing import Any

import numpy as np

from app.data.final_rows import drop_final_rows
from app.data.markers import MARKING, group_rows
from app.data.repeats import check_repeats
from app.data.restarts import check_restarts
from app.data.schemas import LoggedFields
from app.data.source import Source
from app.data.where import keep_episodes, keep_rows
from app.data.witnesses import settle_episodes
from estimators import Grouping
from estimators.fields import ENDINGS, STATES


def choose_rows(source: Source, data: LoggedFields, named: dict[str, Any]) -> dict[str, Any]:
    """Narrow `source.dataset`, and return the fields as they are for its rows."""
    source.dataset, source.moved_flags = source.whole, {}
    if source.whole is None or not _fills_the_dataset(source, named):
        return named
    named = drop_final_rows(source, named)
    if source.where:
        named = keep_episodes(source, data, named)
    if "step" in named:
        group_rows(source, named)  # A step that comes twice says more than a row that does.
    check_repeats(source, named)
    check_restarts(source, data, named)
    return named if named.get("step_per_trajectory") == 1 else settle_episodes(source, data, named)


def choose_draws(source: Source) -> None:
    if source.where:
        keep_rows(source)
    if source.dataset is not None:
        check_repeats(source, {})


def _fills_the_dataset(source: Source, named: dict[str, Any]) -> bool:
    """If not, `make_log` refuses the fields, or they are arrays that the dataset has no part in."""
    assert source.whole is not None
    reward = named.get("reward")
    if reward is None or not named.keys() & {*MARKING} - {"step"}:
        return False
    if isinstance(reward, str):
        n_rows = source.whole.describe(source.resolve("reward", [reward])[0]).n_rows
    else:
        n_rows = len(reward) if np.ndim(reward) else 0
    return bool(source.where) or n_rows == source.whole.n_rows


def without_final_states(fields: dict[str, Any]) -> dict[str, Any]:
    """States with one more row than the log, or one more for each episode, without those rows."""
    name = next(filter(fields.__contains__, STATES), None)
    reward = np.shape(fields.get("reward", ()))
    if name is None or not reward or 0 in reward or not fields.keys() & {*MARKING} - {"step"}:
        return {}
    states, n_rows = fields[name], reward[0]
    if getattr(states, "ndim", 1) == 0 or (extra := len(states) - n_rows) <= 0:
        return {}
    flags = {
        each: fields[each].reshape(n_rows, -1).any(axis=1)
        for each in ENDINGS
        if np.shape(fields.get(each, ()))[:1] == (n_rows,)
    }
    if not flags and fields.keys() & ENDINGS:
        return {}
    rows, kept = Grouping.of(fields, n_rows, flags), np.arange(n_rows)
    episode = np.empty(n_rows, np.int64)
    episode[kept if rows.order is None else rows.order] = np.repeat(
        np.arange(len(rows.lengths)), rows.lengths
    )
    above = np.cumsum(np.diff(episode, prepend=episode[0]) != 0)
    if above[-1] + 1 != len(rows.lengths) or extra not in (1, len(rows.lengths)):
        return {}  # The episodes' rows are mixed, or the length is simply wrong.
    kept += above * (extra > 1)
    return {name: [states[row] for row in kept] if isinstance(states, list) else states[kept]}
