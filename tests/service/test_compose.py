"""The compose file's own commands, settings and health checks, run as local processes."""

import functools
import os
import re
import shutil
import stat
import subprocess
from contextlib import ExitStack

import yaml

from tests.support.postgres import find_programs
from tests.support.server import ROOT, Server, Worker, free_port, wait_until
from tests.support.workloads import answer, bandit, ended, submit, upload


def run_up(folder):
    """Run scripts/up beside a `docker` that does nothing, and return the .env that it leaves."""
    shutil.copytree(ROOT / "scripts", folder / "scripts", dirs_exist_ok=True)
    (folder / "docker").write_text("#!/bin/sh\n")
    (folder / "docker").chmod(0o755)
    subprocess.run([folder / "scripts" / "up"], env={"PATH": f"{folder}:{os.defpath}"}, check=True)
    return dict(line.split("=") for line in (folder / ".env").read_text().split())


def services(variables):
    def fill(match):
        name, kind, default = match.groups()
        return variables[name] if kind == "?" else variables.get(name, default)

    text = re.sub(r"\$\{(\w+):([?-])([^}]*)\}", fill, (ROOT / "docker-compose.yml").read_text())
    return yaml.safe_load(text.replace("$$", "$"))["services"]


def healthy(service, environment):
    kind, *command = service["healthcheck"]["test"]
    path = {"PATH": f"{os.environ['PATH']}:{find_programs()}"}
    check = subprocess.run(
        command, shell=kind == "CMD-SHELL", env=environment | path, capture_output=True
    )
    return check.returncode == 0


def test_up_draws_private_secrets_once_and_only_loopback_is_published(tmp_path):
    secrets = run_up(tmp_path)
    assert len(set(secrets.values())) == 2
    assert min(map(len, secrets.values())) >= 32
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    assert run_up(tmp_path) == secrets
    published = [
        port for service in services(secrets).values() for port in service.get("ports", [])
    ]
    assert published == ["127.0.0.1:8000:8000"]


def test_the_stack_runs_a_job(tmp_path, postgres):
    key = "the key"
    stack = services({"OPE_API_KEY": key, "POSTGRES_PASSWORD": postgres.password})
    assert healthy(stack["postgres"], {"PGPORT": str(postgres.port)})
    postgres.new_database(stack["postgres"]["environment"]["POSTGRES_DB"])
    # What a container's own network and file system would give.
    local = {
        "postgres:5432": f"127.0.0.1:{postgres.port}",
        "/tmp/": f"{tmp_path}/",
        "8000": str(free_port()),
    }

    with ExitStack() as running:
        checks = []
        for name, kind in (("worker", Worker), ("api", Server)):
            environment = {
                variable: re.sub(
                    "postgres:5432|^/tmp/|^8000$", lambda match: local[match[0]], value
                )
                for variable, value in stack[name]["environment"].items()
            }
            process = kind(tmp_path / "data", **{k[4:].lower(): v for k, v in environment.items()})
            assert stack[name]["command"] == ["ope", process.command[-1]]
            assert not healthy(stack[name], environment)
            running.callback(process.start(wait=False).close)
            checks.append((process, functools.partial(healthy, stack[name], environment)))
        for process, check in checks:
            process.wait()
            wait_until(check)
        http = running.enter_context(process.client())
        assert http.get("/v1/jobs").status_code == 401
        http.headers["X-API-Key"] = key
        result = ended(http, submit(http, stored := upload(http, bandit())))["result"]
        assert result == answer(http, bandit()) | {"dataset_id": stored["dataset_id"]}
