"""A table of columns as a file in each format, written by other code than reads it."""

import csv
import io
import json

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

CONTENT_TYPES = {
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".jsonl": "application/x-ndjson",
    ".json": "application/json",
    ".parquet": "application/vnd.apache.parquet",
    ".arrows": "application/vnd.apache.arrow.stream",
    ".feather": "application/vnd.apache.arrow.file",
    ".npz": "application/x-npz",
}
OTHER_TYPES = {
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".h5": "application/x-hdf5",
    ".vw": "text/x-vowpal-wabbit",
    ".dsjson": "application/x-dsjson",
    ".tar": "application/x-tar",
}


def file_bytes(columns, suffix):
    if suffix in (".csv", ".tsv", ".jsonl", ".json"):
        return _text(columns, suffix).encode()
    file = io.BytesIO()
    if suffix == ".xlsx":
        return workbook(log=[list(columns), *zip(*map(_cells, columns.values()), strict=True)])
    if suffix == ".h5":
        with h5py.File(file, "w") as arrays:
            arrays.update(columns)
        return file.getvalue()
    if suffix == ".npz":
        np.savez(file, **columns)
        return file.getvalue()
    table = pa.table({name: _cells(values) for name, values in columns.items()})
    if suffix == ".parquet":
        pq.write_table(table, file)
    else:
        new = pa.ipc.new_stream if suffix == ".arrows" else pa.ipc.new_file
        with new(file, table.schema) as writer:
            writer.write_table(table)
    return file.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def upload(http, columns, suffix=".npz", **params):
    """Store a table through the service, and return its id."""
    reply = send(http, file_bytes(columns, suffix), suffix, **params)
    assert reply.status_code == 201, reply.text
    return reply.json()["id"]


def send(http, content, suffix, headers=None, **params):
    headers = {"Content-Type": (CONTENT_TYPES | OTHER_TYPES)[suffix]} | (headers or {})
    return http.post("/v1/datasets", content=content, headers=headers, params=params)


def _cells(values):
    return values.tolist() if isinstance(values, np.ndarray) else values


def _text(columns, suffix):
    rows = list(zip(*map(_cells, columns.values()), strict=True))
    if suffix in (".jsonl", ".json"):
        records = [dict(zip(columns, row, strict=True)) for row in rows]
        return json.dumps(records) if suffix == ".json" else "\n".join(map(json.dumps, records))
    text = io.StringIO()
    csv.writer(text, delimiter="," if suffix == ".csv" else "\t").writerows([columns, *rows])
    return text.getvalue()
