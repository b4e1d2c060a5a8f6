"""From a call's arguments to a result or a job."""

import logging
import math
import os
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeGuard

from ope_client.arrays import check_row_order
from ope_client.bodies import Body, encode_fields, file_body, request_body, table_body
from ope_client.datasets import Dataset
from ope_client.errors import InputError, OpeError, UnavailableError
from ope_client.jobs import Answer, Job
from ope_client.options import FIELDS, Log, Table
from ope_client.progress import Progress, reporting
from ope_client.results import StateValues
from ope_client.rules import with_models_called
from ope_client.transport import Transport

# The parts of a request that give fields by name: what one entry is, and an example.
_NAMED = {
    "policies": ("Policy", '{"new": {"evaluation_policy_action": …}}'),
    "metrics": ("Metric", '{"clicks": {"reward": …}}'),
}


class Caller:
    def __init__(self, transport: Transport, progress: Progress) -> None:
        self.transport = transport
        self.progress = progress

    def answer(self, kind: type[Answer], log: Log | None, options: Mapping[str, Any]) -> Answer:
        result = self._answer(kind, log, options)
        if _needs_upload(log):
            result.raw["dataset_id"] = None  # That dataset is gone.
        return result

    def _answer(self, kind: type[Answer], log: Log | None, options: Mapping[str, Any]) -> Answer:
        """The result, by way of a job if the service finds the request too heavy to answer."""
        if "idempotency_key" in options:
            raise InputError("idempotency_key is for `submit`.", "invalid_request")
        with self._body(log, options) as body:
            try:
                return kind(self.transport.json("POST", f"/v1/{kind._route}", body=body))
            except InputError as error:
                if error.code != "use_a_job":
                    raise
            job = self._start(kind, body, None)
        return _finish(job)

    def submit(
        self, kind: type[Answer], log: Log | None, options: Mapping[str, Any]
    ) -> Job[Answer]:
        options = dict(options)
        key = options.pop("idempotency_key", None)
        if key is not None and _needs_upload(log):
            raise InputError(
                "With idempotency_key, upload the log first and pass the Dataset: each upload has"
                " a new id, so a repeat would be another request.",
                "invalid_request",
            )
        with self._body(log, options) as body:
            return self._start(kind, body, key)

    def upload(
        self,
        table: Table,
        encoding: str | None = None,
        params: dict[str, Any] | None = None,
        wanted: Collection[str] | None = None,
    ) -> Dataset:
        if isinstance(table, str | os.PathLike):
            opened = file_body(table, encoding)
        else:
            opened = table_body(table, wanted)
        # A function follows jobs alone, so that what it hears runs from 0 to 1 once.
        progress = False if callable(self.progress) else self.progress
        with opened as body, reporting(progress) as report:
            raw = self.transport.json(
                "POST", "/v1/datasets", body=body, params=params, repeatable=False, report=report
            )
        return Dataset(raw, self.transport)

    def job(self, raw: dict[str, Any]) -> Job[Any]:
        return Job(raw, self.transport, self.progress)

    def _start(self, kind: type[Answer], body: Body, key: str | None) -> Job[Answer]:
        headers = {"Idempotency-Key": uuid.uuid4().hex if key is None else key}
        return self.job(
            self.transport.json("POST", f"/v1/{kind._route}/jobs", body=body, headers=headers)
        )

    @contextmanager
    def _body(self, log: Log | None, options: Mapping[str, Any]) -> Iterator[Body]:
        """A file or a frame is stored for as long as the block lasts."""
        request = _request(log, options)
        if not _needs_upload(log):
            yield request_body(request)
            return
        dataset = self.upload(
            log, wanted={*FIELDS, *_texts_in(request), *(request.get("where") or ())}
        )
        try:
            yield request_body(request | {"dataset_id": dataset.id})
        finally:
            _tidy(dataset)


def _needs_upload(log: Log | None) -> TypeGuard[Table]:
    return not (log is None or isinstance(log, Dataset | Mapping))


def _request(log: Log | None, options: Mapping[str, Any]) -> dict[str, Any]:
    request = {name: value for name, value in options.items() if name not in FIELDS}
    data = {
        **(log if isinstance(log, Mapping) else {}),
        **request.get("data", {}),
        **{name: value for name, value in options.items() if name in FIELDS},
    }
    groups = {part: _named(part, request[part]) for part in _NAMED if request.get(part) is not None}
    groups = {
        part: {name: with_models_called(fields, log, data) for name, fields in group.items()}
        for part, group in groups.items()
    }
    data = with_models_called(data, log, data)
    labels = data.get("action_labels")
    data, groups = _in_action_order(data, labels), _in_action_order(groups, labels)
    own = [pair for group in groups.values() for each in group.values() for pair in each.items()]
    check_row_order([("the log", log), *_leaves([*data.items(), *own])])
    request["data"] = encode_fields(data)
    for part, group in groups.items():
        request[part] = {name: _encoded(part, name, fields) for name, fields in group.items()}
    if request.get("threshold") == math.inf:  # JSON has none, and no weight passes this one.
        request["threshold"] = 1e100
    if isinstance(previous := request.get("previous"), StateValues):
        request["previous"] = {"checkpoint": previous.checkpoint}
    if isinstance(log, Dataset):
        request["dataset_id"] = log.id
    return request


def _named(part: str, group: object) -> Mapping[str, Mapping[str, Any]]:
    if not (isinstance(group, Mapping) and all(hasattr(x, "items") for x in group.values())):
        detail = f"{part} maps names to fields, as in {_NAMED[part][1]}."
        raise InputError(detail, "invalid_request")
    return group


def _in_action_order(node: Any, labels: Any) -> Any:
    """A frame whose columns are named after the actions goes by name, and not by place."""
    if isinstance(node, Mapping):
        own = labels if (actions := node.get("actions")) is None else actions
        return {name: _in_action_order(each, own) for name, each in node.items()}
    names = list(getattr(node, "column_names", getattr(node, "columns", ())))
    if not names or labels is None or not all(isinstance(name, str) for name in names):
        return node
    wanted = list(map(str, labels))
    if sorted(wanted) != sorted(names):
        return node
    return node.select(wanted) if hasattr(node, "column_names") else node[wanted]


def _leaves(parts: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """With the arrays inside rules. A table's rows are its own."""
    for name, part in parts:
        if isinstance(part, Mapping):
            yield from _leaves([(f"{name}.{k}", v) for k, v in part.items() if k != "table"])
        else:
            yield name, part


def _encoded(part: str, name: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return encode_fields(fields)
    except InputError as error:
        detail = f"{_NAMED[part][0]} {name!r}: {error}"
        raise InputError(detail, error.code, None, error.field, error.row) from None


def _texts_in(node: object) -> Iterator[str]:
    """Whatever in a request might name a column."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for part in node.values() if isinstance(node, dict) else node:
            yield from _texts_in(part)


def _finish(job: Job[Answer]) -> Answer:
    """The caller asked for no job, so none is left behind, not even by Ctrl-C."""
    keep = False
    try:
        return job.wait()
    except UnavailableError as error:
        if keep := not job.ended:
            error.add_note(f"The work goes on as a job: client.job({job.id!r}).wait()")
        raise
    finally:
        if not keep:
            _tidy(job)


def _tidy(stored: Dataset | Job[Any]) -> None:
    try:
        stored.delete()
    except OpeError as error:  # It must not cost the caller a result, or hide another error.
        logging.getLogger("ope_client").warning("%r is left on the service: %s", stored, error)
