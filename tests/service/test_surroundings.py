"""Behind a proxy, in a browser, under a CPU quota and on Windows."""

import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

from tests.support.mounts import in_own_mounts
from tests.support.server import ROOT, Server
from tests.support.workloads import bandit, refused, submit

KEY = {"X-API-Key": "the key"}
CHROMIUM = shutil.which("chromium")


@pytest.fixture(scope="module")
def behind(tmp_path_factory):
    """Its key ends in a newline, as does a secret that was made from a file."""
    settings = {"root_path": "/tools/ope/", "api_key": "the key\n", "workers": 0}
    with Server(tmp_path_factory.mktemp("behind"), **settings) as server, server.client() as http:
        yield http


@pytest.mark.parametrize("how", ["a proxy takes it off", "a proxy leaves it on", "a header"])
def test_links_begin_with_the_prefix(behind, http, how):
    def send(method, link, **options):
        assert link.startswith("/tools/ope/")
        path = link if how == "a proxy leaves it on" else link.removeprefix("/tools/ope")
        told = {"X-Forwarded-Prefix": "/tools/ope"} if how == "a header" else {}
        options["headers"] = options.get("headers", {}) | told
        reply = (http if told else behind).request(method, path, **options)
        assert reply.is_success, link
        return reply

    page = send("GET", "/tools/ope/docs").text
    links = re.findall(r"""(?:href=|src=|url: )["']([^"']+)""", page)
    assert len([send("GET", link) for link in links]) == 4
    assert send("GET", "/tools/ope/openapi.json").json()["servers"] == [{"url": "/tools/ope"}]
    csv = {"content": "a\n1", "headers": KEY | {"Content-Type": "text/csv"}}
    job = send("POST", "/tools/ope/v1/estimates/jobs", json=bandit(), headers=KEY)
    link = job.headers["location"]
    for reply in (
        job,
        send("POST", f"{link}/cancel", headers=KEY),
        *(
            send("GET", each, headers=KEY)
            for each in (link, f"{link}/events", "/tools/ope/v1/jobs")
        ),
    ):
        assert f'"report_url":"{link}/report"' in reply.text
    for made in (job, send("POST", "/tools/ope/v1/datasets", **csv)):
        send("DELETE", made.headers["location"], headers=KEY)


@pytest.mark.parametrize("path", ["/tools/ope", f"/tools/ope/v1/jobs/{'0' * 32}/report"])
def test_a_browser_is_led_to_the_page_under_the_prefix(behind, path):
    page = behind.get(path, headers={"Accept": "text/html"}, follow_redirects=True)
    assert (page.status_code, page.url.path) == (200, "/tools/ope/")
    for link in re.findall(r'(?:href|src)="([^"#]+)', page.text):
        assert (url := page.url.join(link)).path.startswith("/tools/ope/")
        assert behind.get(url).status_code == 200


def test_a_prefix_opens_no_route_and_puts_no_text_in_a_page(behind, http):
    for path in ("/v1/jobs", "/tools/ope/v1/jobs"):
        refused(behind.get(path), 401, "unauthorized")
    for prefix in ('/"><script>', "//elsewhere.example", "/..", "elsewhere.example"):
        assert (
            http.get("/docs", headers={"X-Forwarded-Prefix": prefix}).text == http.get("/docs").text
        )


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_a_browser_stops_listening_once_the_job_has_ended(server, http):
    listen = """url => new Promise(resolve => {
        const source = new EventSource(url), statuses = [];
        source.onmessage = event => statuses.push(JSON.parse(event.data).status);
        source.onerror = () => source.readyState == source.CLOSED && resolve(statuses);
        setTimeout(() => resolve("still listening"), 30000);
    })"""
    with sync_playwright() as tool:
        tab = tool.chromium.launch(executable_path=CHROMIUM).new_page()
        tab.goto(f"{server.url}/healthz")
        statuses = tab.evaluate(listen, f"/v1/jobs/{submit(http, bandit())}/events")
    assert (statuses[-1], statuses.count("succeeded")) == ("succeeded", 1)


def python(script, *arguments, before=()):
    command = [*before, sys.executable, "-c", script, *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_threads_and_workers_heed_a_cpu_quota():
    quota = "mount -t tmpfs none /sys/fs/cgroup && echo 50000 100000 >/sys/fs/cgroup/cpu.max"
    script = (
        "from estimators import Runner; from app.settings import Settings;"
        "print(Runner().threads, Settings().workers)"
    )
    assert python(script, before=in_own_mounts(quota)).stdout == "1 1\n"


@pytest.mark.parametrize("arguments", ["--help", "estimate examples/clinic.csv --json"])
def test_the_command_needs_nothing_that_windows_lacks(arguments):
    script = (
        "import os, signal, sys;"
        "sys.modules.update(dict.fromkeys(['resource', 'fcntl', 'pwd', 'termios', 'uvloop']));"
        "del signal.SIGHUP, signal.SIGKILL, os.fork, os.killpg, os.sched_getaffinity;"
        "from app.cli import main; main()"
    )
    done = python(script, *arguments.split())
    assert done.returncode == 0, done.stderr
