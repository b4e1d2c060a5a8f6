"""Builds the Dockerfile and runs a job in the image, with no container engine or registry.

Needs root and buildah. ROOTFS is a Debian system with python3 and python3-venv, such as
`debootstrap --variant=minbase --include=python3,python3-venv bookworm ROOTFS` makes.
"""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.server import ROOT, Server, free_port
from tests.support.workloads import answer, bandit, ended, submit, upload


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def build(buildah, rootfs, wheels):
    wanted = ["-r", ROOT / "requirements.lock", "hatchling"]
    run(sys.executable, "-m", "pip", "download", "--quiet", "--dest", wheels, *wanted)
    base = run(*buildah, "from", "scratch")
    run(*buildah, "add", base, rootfs, "/")
    run(*buildah, "config", "--env", "PATH=/usr/sbin:/usr/bin", base)
    run(*buildah, "commit", "--rm", base, "base")
    arguments = ["BASE_IMAGE=localhost/base", "PIP_NO_INDEX=1", "PIP_FIND_LINKS=/wheels"]
    options = [f"--build-arg={argument}" for argument in arguments]
    options += ["--isolation=chroot", "--pull-never", f"--volume={wheels}:/wheels:ro", "--tag=ope"]
    run(*buildah, "build", *options, ROOT)


def main(rootfs: Path):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        buildah = [
            "buildah",
            "--storage-driver=vfs",
            f"--root={folder}/images",
            f"--runroot={folder}/run",
        ]
        build(buildah, rootfs, folder / "wheels")
        container = run(*buildah, "from", "--pull-never", "localhost/ope")
        # The image shares our network here, so it must stay on loopback.
        port = free_port()
        settings = ["--env=OPE_HOST=127.0.0.1", f"--env=OPE_PORT={port}", "--env=OPE_API_KEY=key"]
        inside = [*buildah, "run", "--isolation=chroot", *settings, container, "--", "ope"]
        server = stack.enter_context(Server(folder, program=inside, port=port))
        service = next(p for p in server.descendants() if p.name() == "ope")
        stack.callback(server.process.wait)
        stack.callback(service.terminate)
        http = stack.enter_context(server.client(headers={"X-API-Key": "key"}))
        done = ended(http, submit(http, stored := upload(http, bandit())))
        assert done["result"] == answer(http, stored)
        print(f"The job {done['status']} in the image, as user {service.uids().real}.")
