"""Real `ope serve` and `ope worker` processes, for tests and benchmarks."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parents[2]
OPE = (sys.executable, "-m", "app")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120, pause=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return value


def is_gone(process):
    """An orphan stays a zombie where nothing reaps it, as in many containers."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Process:
    """An `ope` command in a process group of its own. Keywords are settings: `workers=0`."""

    def __init__(self, command, data_dir, *, program=OPE, cwd=ROOT, **settings):
        self.data_dir = Path(data_dir)
        self.command, self.cwd = [*program, command], cwd
        self.settings = {"data_dir": data_dir, **settings}
        self.process = None
        self._log = self.scratch = None

    def start(self, wait=True):
        env = {name: value for name, value in os.environ.items() if not name.startswith("OPE_")}
        env |= {f"OPE_{name.upper()}": str(value) for name, value in self.settings.items()}
        self._log = self._log or tempfile.TemporaryFile("a+b")  # noqa: SIM115
        # A killed process leaves its temporary files behind.
        # The name is too long for the address of a socket, as it is on some systems.
        self.scratch = env["TMPDIR"] = self.scratch or tempfile.mkdtemp("long" * 30)
        self._log_start = len(self.log)
        self.process = subprocess.Popen(
            self.command, cwd=self.cwd, env=env, stdout=self._log, stderr=self._log, process_group=0
        )
        return self.wait() if wait else self

    def wait(self):
        wait_until(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, self.log
        return self

    def is_ready(self):
        return '"event": "ready"' in self.log[self._log_start :]

    @property
    def log(self):
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode()

    def events(self, *names):
        lines = [json.loads(line) for line in self.log.splitlines() if line.startswith("{")]
        return [line for line in lines if line["event"] in names]

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    @property
    def launcher(self):
        (only,) = psutil.Process(self.process.pid).children()
        return only

    def computing(self):
        """The process that from now on works longer than any short request takes."""
        before = {}

        def look():
            for process in self.launcher.children():
                with suppress(psutil.NoSuchProcess):
                    seconds = process.cpu_times().user
                    if seconds - before.setdefault(process.pid, seconds) > 0.3:
                        return process
            return None

        return wait_until(look)

    @contextmanager
    def frozen(self):
        """No work can go on, in the processes that there are or in new ones."""
        os.killpg(self.launcher.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.killpg(self.launcher.pid, signal.SIGCONT)

    def job_processes(self):
        """Those that have begun a job or a part, and have neither left it nor died."""
        jobs = {}
        ends = [f"{kind}_{end}" for kind in ("job", "part") for end in ("finished", "abandoned")]
        for line in self.events("process_started", *ends):
            jobs[line["job_id"]] = line.get("pid")
        started = set(jobs.values())
        return [each for each in self.descendants() if each.pid in started and not is_gone(each)]

    def stop(self, how=signal.SIGTERM):
        """Signal the whole group, as a terminal or a supervisor does, and return the exit code."""
        os.killpg(self.process.pid, how)
        return self.process.wait(60)

    def kill(self):
        """kill -9 of the main process alone."""
        self.process.kill()
        self.process.wait()

    def close(self):
        if self.process and self.process.returncode is None:
            with suppress(ProcessLookupError):
                self.stop(signal.SIGKILL)
        if self._log:
            self._log.close()
            shutil.rmtree(self.scratch, ignore_errors=True)
            self._log = self.scratch = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exception):
        self.close()


class Server(Process):
    """`with Server(tmp_path, api_key="…") as server:` serves at `server.url` on loopback."""

    def __init__(self, data_dir, **settings):
        settings.setdefault("port", free_port())
        super().__init__("serve", data_dir, **settings)
        self.url = f"http://127.0.0.1:{settings['port']}"

    def client(self, **options):
        # No TLS is spoken, and loading the certificates would take 20 ms for each client.
        usual = {"base_url": self.url, "timeout": 120, "trust_env": False, "verify": False}
        return httpx.Client(**usual | options)

    def is_ready(self):
        with suppress(httpx.TransportError), self.client() as http:
            return http.get("/readyz").status_code == 200
        return False


class Worker(Process):
    def __init__(self, data_dir, **settings):
        super().__init__("worker", data_dir, **settings)
