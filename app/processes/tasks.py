"""The work that the routes send to a process. A job's own is in `app.jobs.child`."""

import json
from collections.abc import Callable
from pathlib import Path

from app.analyses import analysis_named
from app.datasets.convert import convert
from app.datasets.formats import FileKind
from app.datasets.listing import describe, page
from app.datasets.store import DatasetStore
from app.errors import ServiceError
from app.execution import prepare
from app.jobs.folder import Folder, Manifest, gone_if_missing
from app.processes.messages import COMMITTING, LONG, Call
from estimators.runner import Runner

# Work that is predicted to take longer leaves the short lane at once.
SHORT_SECONDS = 0.05


def answer(
    name: str,
    media_type: str,
    datasets: DatasetStore,
    max_seconds: float,
    call: Call,
    only_short: bool = False,
) -> bytes | None:
    prepared = prepare(analysis_named(name), call.body, media_type, datasets.use)
    if prepared.seconds > max_seconds:
        raise too_heavy(name, f"would take about {prepared.seconds:,.0f} s", max_seconds)
    if prepared.seconds > SHORT_SECONDS:
        if only_short:
            return None
        call.say(LONG)
    return prepared.run(Runner()).model_dump_json().encode()


def too_heavy(name: str, what: str, max_seconds: float) -> ServiceError:
    detail = (
        f"This request {what}, and a direct one may take {max_seconds:g} s. "
        f"Send the same body to POST /v1/{name}/jobs."
    )
    return ServiceError(413, "use_a_job", detail)


def stage(
    name: str,
    media_type: str,
    datasets: DatasetStore,
    max_seconds: float,
    folder: Folder,
    call: Call,
) -> int:
    """Check a job's request and store its files. Returns its seed."""
    prepared = prepare(analysis_named(name), call.body, media_type, datasets.use)
    if prepared.seconds > max_seconds:
        detail = (
            f"This job would take about {prepared.seconds:,.0f} s, and the limit is "
            f"{max_seconds:g} s. Ask for fewer resamples or estimators."
        )
        raise ServiceError(413, "job_time_limit", detail)
    manifest = Manifest(
        analysis=name, seed=prepared.seed, media_type=media_type, settings=prepared.settings
    )
    folder.create(manifest, call.body, prepared.dataset, prepared.source.tables)
    return prepared.seed


def report(folder: Folder, call: Call) -> bytes:
    from app.reports.page import render_report  # The API imports this module, but never renders.

    with gone_if_missing():
        result, manifest = folder.result.read_bytes(), folder.manifest()
    return render_report(manifest.analysis, json.loads(result), manifest.settings).encode()


def list_datasets(store: DatasetStore, limit: int, offset: int, call: Call) -> bytes:
    return page(store, limit, offset).model_dump_json().encode()


def describe_dataset(store: DatasetStore, id: str, call: Call) -> bytes:
    return describe(store, id).model_dump_json().encode()


def use_dataset(store: DatasetStore, id: str, call: Call) -> None:
    store.use(id)


def convert_upload(
    store: DatasetStore, file: Path, kind: FileKind, directory: Path, call: Call
) -> None:
    convert(file, kind, directory, store.max_inflated_bytes, store.min_free_bytes)


def commit_upload(
    store: DatasetStore, directory: Path, append_to: str | None, name: str | None, call: Call
) -> tuple[str, bytes]:
    """The new dataset's id, and its description: a later call for that could be refused."""
    call.say(COMMITTING)
    id = store.add(directory, append_to, name)
    return id, describe_dataset(store, id, call)


def plain(work: Callable[..., object], arguments: tuple[object, ...], call: Call) -> object:
    """Work that has no body, and no news."""
    return work(*arguments)
