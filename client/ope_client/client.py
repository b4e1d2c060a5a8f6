"""The client: one method for each analysis, and the stored datasets and jobs."""

import os
from collections.abc import Iterator
from typing import Any, Literal, Self, Unpack

from ope_client.calls import Caller
from ope_client.datasets import Dataset
from ope_client.jobs import Job
from ope_client.options import (
    CompareOptions,
    DistributionOptions,
    EstimateOptions,
    ExpectOptions,
    ImproveOptions,
    Log,
    StateValuesOptions,
    Table,
)
from ope_client.progress import Progress
from ope_client.records import Rows
from ope_client.results import (
    Comparison,
    Distributions,
    Estimates,
    Expectation,
    Improvement,
    StateValues,
)
from ope_client.rows import EstimatorInfo
from ope_client.transport import Transport, path_of

DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """A connection to the service. Threads may share one.

    An analysis takes a log (a path or glob, a data frame, a `Dataset`, or a dict of fields), and
    keywords: fields, as arrays or names of the log's columns, and settings.

    `url` and `api_key` default to OPE_URL and OPE_API_KEY. `timeout` bounds each silence of the
    service, and `retry_seconds` the time spent retrying one request. `progress` is True or False,
    or a function of a job's fraction done; by default a bar shows in a terminal or a notebook.
    Further keywords, such as `verify`, go to `httpx.Client`.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float = 600,
        retry_seconds: float = 60,
        progress: Progress = None,
        **http_options: Any,
    ) -> None:
        url = url or os.environ.get("OPE_URL") or DEFAULT_URL
        api_key = os.environ.get("OPE_API_KEY") if api_key is None else api_key
        self._transport = Transport(url, api_key, timeout, retry_seconds, **http_options)
        self._caller = Caller(self._transport, progress)
        self.submit = Submit(self._caller)

    def estimate(self, log: Log | None = None, **options: Unpack[EstimateOptions]) -> Estimates:
        """What is this policy worth?"""
        return self._caller.answer(Estimates, log, options)

    def compare(self, log: Log | None = None, **options: Unpack[CompareOptions]) -> Comparison:
        """Which of `policies` is best, and does it beat the one that made the log?"""
        return self._caller.answer(Comparison, log, options)

    def distribution(
        self, log: Log | None = None, **options: Unpack[DistributionOptions]
    ) -> Distributions:
        """How is this policy's return spread, and how bad is the tail?"""
        return self._caller.answer(Distributions, log, options)

    def state_values(
        self, log: Log | None = None, **options: Unpack[StateValuesOptions]
    ) -> StateValues:
        """What is each state, and each action in it, worth?"""
        return self._caller.answer(StateValues, log, options)

    def improve(self, log: Log | None = None, **options: Unpack[ImproveOptions]) -> Improvement:
        """Which greedy policy does the log suggest?"""
        return self._caller.answer(Improvement, log, options)

    def expect(self, log: Log | None = None, **options: Unpack[ExpectOptions]) -> Expectation:
        """What is E_p[f], from draws of q?"""
        return self._caller.answer(Expectation, log, options)

    def upload(
        self,
        table: Table,
        *,
        append_to: Dataset | str | None = None,
        name: str | None = None,
        encoding: str | None = None,
        decimal: Literal["point", "comma"] = "point",
        skip_rows: int = 0,
        quotes: Literal["doubled", "backslash", "none"] = "doubled",
        sheet: str | None = None,
        as_is: bool = False,
    ) -> Dataset:
        """Store a file, folder, glob, frame or dict of columns, to ask about it many times.

        With `append_to`, the new dataset is that one and then this. `name` serves as its id.

        A file's suffix names its format. The other keywords say how it was saved: its encoding, its
        decimal mark, the number of lines above its header, how it writes a quote inside a cell, and
        its sheet. `as_is` stops the search for totals, repeated rows and slips in labels.
        """
        params = {"decimal": decimal, "skip_rows": skip_rows, "quotes": quotes, "as_is": as_is}
        parent = append_to.id if isinstance(append_to, Dataset) else append_to
        optional = {"append_to": parent, "name": name, "sheet": sheet}
        given = {key: value for key, value in optional.items() if value is not None}
        return self._caller.upload(table, encoding, {**params, **given})

    def dataset(self, id: str) -> Dataset:
        """By its id, or by a name as that stands now."""
        return Dataset(self._transport.json("GET", path_of("datasets", id)), self._transport)

    def datasets(self) -> list[Dataset]:
        """All stored datasets, newest first."""
        return [Dataset(raw, self._transport) for raw in self._items("datasets")]

    def job(self, id: str) -> Job[Any]:
        return self._caller.job(self._transport.json("GET", path_of("jobs", id)))

    def jobs(self) -> list[Job[Any]]:
        """All jobs, newest first."""
        return [self._caller.job(raw) for raw in self._items("jobs")]

    def estimators(self) -> Rows[EstimatorInfo]:
        """The policy-value estimators, with their inputs and assumptions."""
        return Rows(EstimatorInfo, self._transport.json("GET", "/v1/estimators")["estimators"])

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._transport.url!r})"

    def _items(self, collection: str) -> Iterator[dict[str, Any]]:
        offset, seen = 0, set[str]()
        while offset is not None:
            page = self._transport.json("GET", f"/v1/{collection}", params={"offset": offset})
            # Whatever is added meanwhile pushes an item on to the next page as well.
            yield from (item for item in page["items"] if item["id"] not in seen)
            seen.update(item["id"] for item in page["items"])
            offset = page["next_offset"]


class Submit:
    """`client.submit.estimate(…)` takes what `client.estimate(…)` does, and returns a job."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def estimate(
        self, log: Log | None = None, **options: Unpack[EstimateOptions]
    ) -> Job[Estimates]:
        return self._caller.submit(Estimates, log, options)

    def compare(self, log: Log | None = None, **options: Unpack[CompareOptions]) -> Job[Comparison]:
        return self._caller.submit(Comparison, log, options)

    def distribution(
        self, log: Log | None = None, **options: Unpack[DistributionOptions]
    ) -> Job[Distributions]:
        return self._caller.submit(Distributions, log, options)

    def state_values(
        self, log: Log | None = None, **options: Unpack[StateValuesOptions]
    ) -> Job[StateValues]:
        return self._caller.submit(StateValues, log, options)

    def improve(
        self, log: Log | None = None, **options: Unpack[ImproveOptions]
    ) -> Job[Improvement]:
        return self._caller.submit(Improvement, log, options)

    def expect(self, log: Log | None = None, **options: Unpack[ExpectOptions]) -> Job[Expectation]:
        return self._caller.submit(Expectation, log, options)
