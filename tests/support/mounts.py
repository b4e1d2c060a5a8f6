"""A service whose data directory is a small file system of its own, to fill or make read-only."""

import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.server import OPE, Server

UNSHARE = ["unshare", "--map-root-user", "--mount"]


def in_own_mounts(script):
    """The start of a command that runs after `script`, whose mounts nobody else sees."""
    with suppress(FileNotFoundError):
        if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0:
            return [*UNSHARE, "sh", "-c", f'{script} && exec "$@"', "sh"]
    pytest.skip("this system gives users no mounts of their own")


class OnSmallDisk(Server):
    def __init__(self, data_dir, **settings):
        program = [*in_own_mounts(f"mount -t tmpfs -o size=16m none {data_dir}"), *OPE]
        super().__init__(data_dir, program=program, min_free_bytes=0, **settings)

    @property
    def disk(self):
        """The data directory, as this process can reach it."""
        return Path(f"/proc/{self.process.pid}/root{self.data_dir}")

    def inside(self, *command):
        enter = ["nsenter", f"--target={self.process.pid}", "--user", "--mount"]
        subprocess.run([*enter, "--preserve-credentials", *command], check=True)

    def fill(self):
        with pytest.raises(OSError, match="No space"):
            (self.disk / "filler").write_bytes(bytes(16 << 20))
