"""The files of one job.

job.json      the format, the analysis, the seed and the settings
result.json   written once, whole
inputs/       body, dataset/ and table-*/ (hard links), and parts/; removed when the job ends
"""

import json
import shutil
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from app.analyses import ANALYSES
from app.datasets.dataset import Dataset
from app.datasets.disk import sync, write_whole
from app.errors import ServiceError
from app.execution import Prepared, prepare

FORMAT = 1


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

    def _table(self, name: str) -> Path:
        return self.inputs / f"table-{sha256(name.encode()).hexdigest()}"

    def create(
        self,
        manifest: Manifest,
        body: bytes,
        dataset: Dataset | None,
        tables: dict[str, Dataset] | None = None,
    ) -> None:
        """Store all that the job needs, so that it survives a power cut once this returns."""
        try:
            self.parts.mkdir(parents=True)
            self.unconfirmed.touch()
            if dataset:
                dataset.link_to(self.inputs / "dataset")
                sync(self.inputs / "dataset")
            for name, table in (tables or {}).items():
                sync(table.link_to(self._table(name)).path)
            write_whole(self.inputs / "body", body)
            write_whole(self.path / "job.json", manifest.model_dump_json().encode())
            sync(self.path.parent)
        except BaseException:
            self.delete()
            raise

    def manifest(self) -> Manifest:
        stored = json.loads((self.path / "job.json").read_bytes())
        if stored["format"] > FORMAT:
            detail = f"A newer release stored this job, in format {stored['format']}. Upgrade."
            raise ServiceError(409, "newer_format", detail)
        return Manifest(**stored)

    def prepare(self) -> Prepared:
        manifest = self.manifest()
        analysis = next(each for each in ANALYSES if each.name == manifest.analysis)
        return prepare(
            analysis,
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
