"""Where a request's arrays come from: the body itself, or the columns of a stored dataset."""

from collections.abc import Callable, Iterable
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from app.analysis import Schema, Where
from app.data.arrays import Column, column_of
from app.data.schemas import PolicyFields
from app.datasets.dataset import Dataset
from app.datasets.errors import UNDECODED
from app.datasets.groups import group_labels
from app.errors import ServiceError
from estimators.arrays import Array, Bools, Coded, encode
from estimators.errors import DataError, suggest
from estimators.fields import DIST, LOGGER_RULE, Q_MATRIX, RULE, TARGET_PSCORE, VALUE_COLUMNS

# A longer list of text is a label for each row, even if all are names of columns.
_MOST_JOINED = 20
# An estimate reads these run by run, so a long dataset's parts need not be joined for them.
_IN_PLACE = {"reward", "action", "pscore", TARGET_PSCORE, DIST, Q_MATRIX, *VALUE_COLUMNS}


@cache
def array_fields(model: type[Schema]) -> dict[str, Column]:
    """The fields of a schema that hold arrays."""
    columns = {name: column_of(field) for name, field in model.model_fields.items()}
    return {name: column for name, column in columns.items() if column}


def _joined(field: str, first: Array | Coded, second: Array | Coded) -> Coded:
    """A label for each pair that occurs, such as "ill|3"."""
    if len(first) != len(second):
        raise DataError(field, "lists columns of unlike shapes")
    left, right = encode(first), encode(second)
    pairs = encode(left.codes.astype(np.int64) * len(right.labels) + right.codes)
    places = np.divmod(pairs.labels, len(right.labels))
    texts = [
        x.labels[at].astype(np.dtypes.StringDType())
        for x, at in zip((left, right), places, strict=True)
    ]
    # Were the bar not escaped, two pairs could get one label.
    labels = encode(texts[0] + "|" + np.strings.replace(texts[1], "|", "\\|"))
    return Coded(labels.codes[pairs.codes], labels.labels)


def _is_by_step(field: str) -> bool:
    return not field.startswith("return_model.")


def _is_column(field: str) -> bool:
    return field != "ranking" and not field.startswith((f"{RULE}.", f"{LOGGER_RULE}."))


class Source:
    """Reads fields, and remembers their columns so that an error can name the user's own."""

    def __init__(
        self,
        dataset: Dataset | None,
        where: Where | None = None,
        open_table: Callable[[str], Dataset] | None = None,
    ) -> None:
        # `dataset` is the rows of `whole` that the analysis reads.
        self.whole, self.dataset, self.where = dataset, dataset, where or {}
        # Columns of flags that stand in for the stored ones, with a value for every stored row.
        self.moved_flags: dict[str, Bools] = {}
        self.columns: dict[str, list[str]] = {}
        # What a user should know of how the columns were chosen. It goes into the result.
        self.notes: list[str] = []
        # For a field whose stored column was left out on purpose: why.
        self.withheld: dict[str, str] = {}
        # The datasets that policies look their actions up in, by the names that the request used.
        self.tables: dict[str, Dataset] = {}
        # The log's fields as the request names them, since a table may be looked up by any.
        self.log_fields: dict[str, Any] = {}
        self._open_table = open_table
        # Choosing the columns asks after each name many times.
        self._find: Callable[[str], str | None] = cache(dataset.find) if dataset else lambda _: None

    def table(self, field: str, name: str) -> Dataset:
        if self._open_table is None:
            raise DataError(field, "must hold rows here, since there are no datasets to name")
        if name not in self.tables:
            try:
                self.tables[name] = self._open_table(name)
            except ServiceError as error:
                problem = error.problem
                detail = f"{field}: {problem.detail.removeprefix('dataset_id: ')}"
                raise ServiceError(problem.status, problem.code, detail, field=field) from None
        return self.tables[name]

    def named(self, data: Schema, stored: Iterable[str] = ()) -> dict[str, Any]:
        """The fields that the request gives, and those of `stored` that it omits and the dataset
        has, as a column's name. Nothing is read yet.
        """
        spoken = data.model_fields_set
        omitted = {name: name for name in stored if name not in spoken and self.has(name)}
        return omitted | {name: value for name, value in vars(data).items() if value is not None}

    def has(self, name: str) -> bool:
        return self._find(name) is not None

    def found(self, names: Iterable[str]) -> set[str]:
        """The dataset's own names for those of these columns that it has."""
        found = set()
        for name in names:
            try:
                found.add(self._find(name))
            except DataError:  # Two columns have that name, so neither is read.
                continue
        return {name for name in found if name is not None}

    def used(self, named: dict[str, Any]) -> set[str]:
        """The columns that these fields name. A long list is labels, not names."""
        given = (
            name for x in named.values() for name in (x if isinstance(x, list) else [x])[:1000]
        )
        return self.found(name for name in given if isinstance(name, str))

    def fields(self, data: Schema, stored: Iterable[str] = ()) -> dict[str, Any]:
        """As `named`, with the columns read."""
        kinds = array_fields(type(data))
        return {
            name: self.read(name, value, kinds[name].reader) if name in kinds else value
            for name, value in self.named(data, stored).items()
        }

    def read(self, field: str, value: Any, reader: str) -> Any:
        """The array itself, the column that it names, or a matrix of the columns that it lists."""
        self.columns.pop(field, None)
        if isinstance(value, np.ndarray):
            return self.chosen(field, value)
        if isinstance(value, list) and reader == "labels":
            if len(value) > _MOST_JOINED or not all(map(self.has, value)):
                return self.chosen(field, value)
            if field not in ("state", "cluster_id", "segment"):
                raise DataError(field, "takes one column, named without brackets")
        names = self.resolve(field, [value] if isinstance(value, str) else value)
        parts = []
        for place, name in enumerate(names):
            try:
                parts.append(self._column(field, name, reader))
            except DataError as error:
                raise DataError(field, error.message, error.row, place) from None
        if isinstance(value, str):
            return parts[0]
        if reader == "labels":
            return reduce(partial(_joined, field), parts)
        if len({part.shape[:1] for part in parts}) > 1 or max(part.ndim for part in parts) > 2:
            raise DataError(field, "lists columns of unlike shapes")
        return np.column_stack(parts)

    def _column(self, field: str, name: str, reader: str) -> Any:
        if reader == "flags" and name in self.moved_flags:
            return self.chosen(field, self.moved_flags[name])
        if field == "segment" and self.dataset is not None:
            return group_labels(self.dataset, name)
        if field in _IN_PLACE:
            return getattr(self.dataset, reader)(name, in_place=True)
        return getattr(self.dataset if _is_by_step(field) else self.whole, reader)(name)

    def chosen(self, field: str, values: Any) -> Any:
        """An inline array has the file's rows, so it loses those that the dataset has lost."""
        if not (
            self.dataset and self.whole and self.dataset.rows is not None and _is_by_step(field)
        ):
            return values
        if np.ndim(values) and len(values) == self.whole.n_rows:
            rows = self.dataset.rows
            return [values[row] for row in rows] if isinstance(values, list) else values[rows]
        if self.where:
            problem = f"must have a value for each of the dataset's {self.whole.n_rows:,} rows"
            raise DataError(field, f"{problem}, so that where can choose among them")
        return values

    def resolve(self, field: str, names: list[str]) -> list[str]:
        """The dataset's own names for these columns."""
        if self.dataset is None:
            raise DataError(
                field,
                f"{names[0][:60]!r} is text. Send numbers without quotes; to name a stored column,"
                " give dataset_id",
                0 if len(names) > 1 else None,
            )
        found = []
        for name in names:
            if (column := self.dataset.find(name)) is None:
                hint = suggest(name, self.dataset.names) or f". It has {self.listing()}"
                if "\ufffd" in "".join(self.dataset.names) and not name.isascii():
                    hint = f". The header {UNDECODED}"
                raise DataError(field, f"the data has no column {name[:80]!r}{hint}")
            if column in found:
                raise DataError(field, f"lists column {column!r} twice")
            found.append(column)
        self.columns[field] = found
        return found

    def listing(self) -> str:
        names = self.dataset.names if self.dataset else []
        return ", ".join(repr(name[:40]) for name in names[:20]) + (
            ", …" if len(names) > 20 else ""
        )

    def explain(self, error: DataError) -> ServiceError:
        """The refusal for a fault in the data, in the terms of the user's file if there is one."""
        field, where, message = error.field, [], error.message
        if columns := self.columns.get(field):
            if len(columns) > 1 and error.column is not None:
                columns = columns[error.column :][:1]
            where.append(f"column {', '.join(map(repr, columns[:5]))}")
        elif error.column is not None:
            where.append(f"column {error.column}")
        if (row := error.row) is not None:
            file = self.dataset if _is_by_step(field) else self.whole
            row = file.stored_row(row) if file else row
            where.insert(0, self.whole.place(row) if self.whole and columns else f"row {row}")
        if self.dataset is not None and error.kind == "missing" and _is_column(field):
            message += self._how_to_map(field)
        place = f" ({', '.join(where)})" if where else ""
        detail = f"{field}{place}: {message}"
        detail += "" if detail.endswith(("?", ".")) else "."
        if error.policy is not None and field.partition(".")[0] in PolicyFields.model_fields:
            field, detail = (f"policies.{error.policy}.{text}" for text in (field, detail))
        elif error.policy is not None:
            detail = f"With the policy {error.policy!r}, {detail}"
        status, code = (413, "too_large") if error.kind == "too_large" else (422, "invalid_data")
        return ServiceError(status, code, detail, field=field, row=row)

    def _how_to_map(self, field: str) -> str:
        assert self.dataset is not None
        if field in self.withheld:
            return f". {self.withheld[field]}"
        hint = suggest(field, self.dataset.names) or f". The data has {self.listing()}"
        return f". To use a column of another name, map it to this field{hint}"
