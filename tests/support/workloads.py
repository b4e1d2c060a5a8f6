"""Request bodies of known weight, and the steps of a job's life, for tests of the service."""

import json
import socket
import time
from functools import cache

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from app.analyses import ANALYSES
from app.body import JSON
from app.data.limits import MAX_RESAMPLES
from app.execution import prepare
from estimators import Runner
from estimators.runner import usable_cores
from tests.support.server import wait_until


def bandit(n=20, seed=0, **settings):
    """An `estimates` body. Its cost is about `n` times `n_bootstrap_samples`."""
    rng = np.random.default_rng(seed)
    data = {
        "step_per_trajectory": 1,
        "action": rng.integers(2, size=n).tolist(),
        "reward": rng.normal(size=n).round(3).tolist(),
        "pscore": [0.5] * n,
        "evaluation_policy_pscore": rng.uniform(0.2, 0.8, n).round(3).tolist(),
    }
    defaults = {"estimators": ["snpdis"], "n_bootstrap_samples": 200, "random_state": seed}
    return {"data": data, **defaults, **settings}


def lengthy(seconds=1.0, seed=0, n=20_000):
    """A bootstrap that takes about this long on one core of this machine."""
    return bandit(n, seed, n_bootstrap_samples=min(MAX_RESAMPLES, int(seconds * _rate(n))))


def lasting(seconds, seed=0):
    """A bootstrap that keeps all cores busy for roughly this long, so a test can interrupt it."""
    return lengthy(min(20, seconds * usable_cores()), seed)


@cache
def splittable():
    """A bootstrap that `part_seconds=0.1` cuts into several parts."""
    return lengthy(2)


@cache
def endless():
    """A job that no test will see the end of."""
    return bandit(100_000, n_bootstrap_samples=MAX_RESAMPLES)


@cache
def _rate(n):
    """Resamples a second, measured so that workloads keep their length as the code speeds up."""
    for count in (100, 10**9 // n):  # The first run loads what is imported on use.
        body = json.dumps(bandit(n, n_bootstrap_samples=count)).encode()
        prepared, started = prepare(ANALYSES[0], body, JSON, None), time.process_time()
        prepared.run(Runner(threads=1))
    return count / (time.process_time() - started)


def as_csv(body):
    """The body's columns as a file, and the body that refers to that file once it has an ID."""
    columns = {name: column for name, column in body["data"].items() if isinstance(column, list)}
    rows = [columns, *zip(*columns.values(), strict=True)]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    return text, body | {"data": {"step_per_trajectory": 1}}


def upload(http, body):
    """Store the body's log, and return the body that refers to it."""
    text, rest = as_csv(body)
    reply = http.post("/v1/datasets", content=text, headers={"Content-Type": "text/csv"})
    assert reply.status_code == 201, reply.text
    return rest | {"dataset_id": reply.json()["id"]}


def answer(http, body):
    reply = http.post("/v1/estimates", json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def submit(http, body, **headers):
    reply = http.post("/v1/estimates/jobs", json=body, headers=headers)
    assert reply.status_code == 202, reply.text
    return reply.json()["id"]


def job(http, job_id):
    return http.get(f"/v1/jobs/{job_id}").json()


def under_way(http, job_id):
    """Wait until the job is computing."""
    wait_until(lambda: job(http, job_id)["progress"] > 0)


def ended(http, job_id):
    def look():
        found = http.get(f"/v1/jobs/{job_id}", headers={"Prefer": "wait=10"}).json()
        return found if found.get("finished_at") else None

    return wait_until(look, 300)


def metric(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def refused(reply, status, code):
    """Check that the reply is this problem, and return its detail."""
    assert reply.headers["content-type"] == "application/problem+json"
    problem = reply.json()
    assert (reply.status_code, problem["status"], problem["code"]) == (status, status, code)
    return problem["detail"]


def hungry():
    """Two kilobytes that take over a gigabyte of memory."""
    estimators = ["tis", "sntis", "pdis", "snpdis"]
    return bandit(8, n_bootstrap_samples=MAX_RESAMPLES, estimators=estimators, ci="bootstrap")


def wide(n_features=250_000):
    """Eight rows whose fit takes far longer than is predicted."""
    body = bandit(8, estimators=["dm"])
    features = np.random.default_rng(0).normal(size=(8, n_features)).round(2)
    del body["data"]["evaluation_policy_pscore"]
    target = {"evaluation_policy_action_dist": [[0.3, 0.7]] * 8}
    return body | {"data": body["data"] | target | {"state_features": features.tolist()}}


def begin_post(server, path, length, sent=b"", media_type="application/json"):
    """A connection on which a request has begun."""
    connection = socket.create_connection(("127.0.0.1", server.settings["port"]), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {media_type}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode() + sent)
    return connection


def admitted(http, kind, amount):
    wait_until(lambda: metric(http, "ope_admitted", kind=kind) == amount)
