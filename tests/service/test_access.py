"""The API key, and the checks that keep web pages out."""

import pytest

from tests.support.server import Server
from tests.support.workloads import bandit, refused

KEY = "a-key-that-must-never-be-logged"
DASHBOARD = "https://dashboard.example"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    settings = {"cors_origins": f"{DASHBOARD}, https://other.example", "max_body_bytes": "10kB"}
    data_dir = tmp_path_factory.mktemp("guarded")
    with Server(data_dir, api_key=KEY, workers=0, log_level="debug", **settings) as server:
        yield server


@pytest.fixture
def stranger(guarded):
    with guarded.client() as client:
        yield client


def test_every_route_but_the_probes_needs_the_key_and_the_document_says_so(stranger):
    document = stranger.get("/openapi.json").json()
    assert document["components"]["securitySchemes"]["apiKey"]["scheme"] == "bearer"
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            reply = stranger.request(method, path)
            if path in ("/healthz", "/readyz"):
                assert (reply.status_code, operation.get("security")) == (200, None)
            else:
                refused(reply, 401, "unauthorized")
                assert operation["security"] == [{"apiKey": []}]


def test_the_docs_are_open_but_no_way_in(stranger):
    assert stranger.get("/docs").status_code == 200
    assert stranger.get("/docs/assets/swagger-ui.css").status_code == 200
    assert stranger.get("/docs/assets/%2e%2e/%2e%2e/v1/jobs").status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": f"Bearer {KEY}"}, 200),
        ({"Authorization": f"bearer {KEY}", "Host": "ope.example"}, 200),
        ({"X-API-Key": KEY}, 200),
        ({"X-API-Key": KEY[:-1]}, 401),
        ({"Authorization": f"Basic {KEY}"}, 401),
        ({"Authorization": "Bearer"}, 401),
        ({"X-API-Key": b"\xff\xfe"}, 401),
    ],
)
def test_only_the_key_opens_and_it_is_never_logged(guarded, stranger, headers, status):
    assert stranger.get(f"/v1/jobs?key={KEY}", headers=headers).status_code == status
    assert KEY[:-1] not in guarded.log


@pytest.mark.parametrize(
    "host", ["attacker.example", "127.0.0.1.attacker.example:80", "localhost.x"]
)
def test_without_a_key_a_rebound_name_is_refused(http, host):
    refused(http.get("/v1/jobs", headers={"Host": host}), 403, "host_not_allowed")


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "[::1]:8000", "127.0.0.1"])
def test_local_names_pass(http, host):
    assert http.get("/v1/jobs", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("origin", [DASHBOARD, "null", "http://127.0.0.1:1"])
def test_other_pages_are_refused_until_listed(http, origin):
    reply = http.post("/v1/estimates", json=bandit(), headers={"Origin": origin})
    refused(reply, 403, "origin_not_allowed")
    assert "access-control-allow-origin" not in reply.headers


def test_our_own_pages_pass(server, http):
    assert http.post("/v1/estimates", json=bandit(), headers={"Origin": server.url}).is_success


@pytest.mark.parametrize("route", ["/v1/estimates", "/v1/estimates/jobs", "/v1/datasets"])
def test_what_a_form_can_send_is_refused(http, route):
    reply = http.post(route, content="{}", headers={"Content-Type": "text/plain"})
    assert reply.status_code == 415


def test_a_listed_origin_can_read_answers_and_errors(stranger):
    stranger.headers["Origin"] = DASHBOARD
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-api-key"}
    replies = [
        stranger.options("/v1/estimates", headers=asks),
        stranger.post("/v1/estimates", json=bandit()),
        stranger.post("/v1/estimates", json=bandit(), headers={"X-API-Key": KEY}),
        stranger.post("/v1/estimates", json=bandit(2000), headers={"X-API-Key": KEY}),
    ]
    assert [reply.status_code for reply in replies] == [200, 401, 200, 413]
    assert {reply.headers["access-control-allow-origin"] for reply in replies} == {DASHBOARD}
