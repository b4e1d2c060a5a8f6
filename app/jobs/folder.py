"""The files of one job.

job.json      the format, the analysis, the seed and the settings
result.json   written once, whole
inputs/       body, dataset/ and table-*/ (hard links), and parts/; removed when the job ends

A folder that is renamed to NAME.deleted marks its job as deleted, until the record has gone too.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from app.analyses import analysis_named
from app.datasets.dataset import Dataset
from app.datasets.disk import sync, write_whole
from app.errors import ServiceError
from app.execution import Prepared, prepare

FORMAT = 1
DELETED = ".deleted"


class Manifest(BaseModel):
    format: int = FORMAT
    analysis: str
    media_type: str
    seed: int
    settings: dict[str, Any]


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def inputs(self) -> Path:
        return self.path / "inputs"

    @property
    def parts(self) -> Path:
        return self.inputs / "parts"

    @property
    def unconfirmed(self) -> Path:
        """Exists until the job is known to be on the queue."""
        return self.inputs / "unconfirmed"

    @property
    def result(self) -> Path:
        return self.path / "result.json"

    @property
    def tombstone(self) -> Path:
        return self.path.with_name(self.path.name + DELETED)

    def _table(self, name: str) -> Path:
        return self.inputs / f"table-{sha256(name.encode()).hexdigest()}"

    def create(
        self, manifest: Manifest, body: bytes, dataset: Dataset | None, tables: dict[str, Dataset]
    ) -> None:
        """Store all that the job needs, so that it survives a power cut once this returns."""
        self.delete()  # An earlier try may have been killed midway.
        self.parts.mkdir(parents=True)
        self.unconfirmed.touch()
        if dataset:
            dataset.link_to(self.inputs / "dataset")
            sync(self.inputs / "dataset")
        for name, table in tables.items():
            sync(table.link_to(self._table(name)).path)
        write_whole(self.inputs / "body", body)
        write_whole(self.path / "job.json", manifest.model_dump_json().encode())
        sync(self.path.parent)

    def manifest(self) -> Manifest:
        stored = json.loads((self.path / "job.json").read_bytes())
        if stored["format"] > FORMAT:
            detail = f"A newer release stored this job, in format {stored['format']}. Upgrade."
            raise ServiceError(409, "newer_format", detail)
        return Manifest(**stored)

    def prepare(self) -> Prepared:
        manifest = self.manifest()
        return prepare(
            analysis_named(manifest.analysis),
            (self.inputs / "body").read_bytes(),
            manifest.media_type,
            lambda _: Dataset(self.inputs / "dataset", id=manifest.settings.get("dataset_id")),
            manifest.seed,
            lambda name: Dataset(self._table(name)),
        )

    def drop_inputs(self) -> None:
        shutil.rmtree(self.inputs, ignore_errors=True)

    def delete(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def bury(self) -> None:
        """Mark the job as deleted, by one rename that takes no space, and free its files."""
        with suppress(FileNotFoundError):  # It is buried already, or was lost.
            self.path.rename(self.tombstone)
            sync(self.path.parent)
        shutil.rmtree(self.tombstone / self.inputs.name, ignore_errors=True)
        (self.tombstone / self.result.name).unlink(missing_ok=True)
        (self.tombstone / "job.json").unlink(missing_ok=True)


@contextmanager
def gone_if_missing() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        detail = "The job's result is no longer in the data directory."
        raise ServiceError(410, "result_missing", detail) from None
