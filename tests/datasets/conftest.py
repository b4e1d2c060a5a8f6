import itertools

import pytest

from app.datasets.convert import import_file
from tests.support.files import file_bytes
from tests.support.server import Server


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A service that takes uploads of 1 MiB, which may unpack to 4 MiB."""
    limits = {"max_upload_bytes": 1 << 20, "max_inflated_bytes": 4 << 20}
    with Server(tmp_path_factory.mktemp("small"), workers=0, **limits) as server:
        yield server


@pytest.fixture
def load(tmp_path):
    """Make a dataset from text, bytes or a dict of columns, as a file with the given suffix."""
    numbers = itertools.count()

    def load(content, suffix=".csv", **options):
        if isinstance(content, dict):
            content = file_bytes(content, suffix)
        name = str(next(numbers))
        file = tmp_path / f"log {name}{suffix}"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return import_file(file, tmp_path / name, **options)

    return load
