"""A clean stop loses no job, and tells each open request where it stands."""

import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.server import Server, is_gone, wait_until
from tests.support.workloads import answer, endless, job, lasting, metric, refused, submit


def open_request(pool, http, body):
    reply = pool.submit(http.post, "/v1/estimates", json=body)
    wait_until(lambda: reply.done() or metric(http, "ope_admitted", kind="long_requests"))
    return reply


def stop_cleanly(server, http, job_id, how):
    children = server.descendants()
    with http.stream("GET", f"/v1/jobs/{job_id}/events") as stream:
        assert server.stop(how) == 0
        assert b'"running"' in stream.read()
    wait_until(lambda: all(map(is_gone, children)))
    assert '"level": "error"' not in server.log
    assert not server.events("process_died")


def test_a_stop_ends_waits_gives_requests_time_and_leaves_the_job_to_the_next_start(tmp_path, http):
    def running():
        wait_until(server.job_processes)[0].suspend()  # It need not take a core from the rest.
        assert job(client, job_id)["status"] == "running"

    server = Server(tmp_path, workers=1, stop_seconds=600, max_direct_seconds=1e6)
    with server, server.client() as client, ThreadPoolExecutor() as pool:
        job_id = submit(client, endless())
        running()
        stop_cleanly(server, client, job_id, signal.SIGINT)

        server.start()
        running()
        reply = open_request(pool, client, body := lasting(0.4))
        stop_cleanly(server, client, job_id, signal.SIGTERM)
        assert reply.result().json() == answer(http, body)

        server.settings["stop_seconds"] = 0
        server.start()
        running()
        reply = open_request(pool, client, endless())
        assert server.stop() == 0
        refused(reply.result(), 503, "stopping")
