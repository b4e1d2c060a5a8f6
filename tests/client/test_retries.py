"""Faults between the client and a real service, made on this side of the socket."""

import httpx
import pytest

from ope_client import AccessError, Client, InputError, OpeError, UnavailableError, transport
from tests.support.server import ROOT, Server, free_port

BUSY = httpx.Response(
    429, headers={"Retry-After": "2"}, json={"status": 429, "code": "overloaded", "detail": "Busy."}
)
LOST = "the service answers, and its reply is lost"
REFUSED = "the connection is refused"
POINT = {"estimators": ["snpdis"], "ci": None}


class Faulty(httpx.HTTPTransport):
    """Applies one fault to each request in turn, and then lets the rest through."""

    def __init__(self, *faults):
        super().__init__()
        self.faults, self.n_requests = list(faults), 0

    def handle_request(self, request):
        self.n_requests += 1
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, httpx.Response):
            request.read()
            return fault
        if fault == REFUSED:
            raise httpx.ConnectError("refused")
        reply = super().handle_request(request)
        if fault == LOST:
            reply.read()
            raise httpx.ReadError("reset")
        return reply


class Clock:
    def __init__(self):
        self.pauses = []
        self.sleep = self.pauses.append

    def monotonic(self):
        return 1 + sum(self.pauses)


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(transport, "time", clock := Clock())
    return clock.pauses


def test_a_busy_service_is_asked_again_when_it_says(server, ope, arrays, pauses):
    with Client(server.url, transport=Faulty(BUSY, BUSY)) as client:
        result = client.estimate(arrays, random_state=0, **POINT)
    assert result == ope.estimate(arrays, random_state=0, **POINT)
    assert len(pauses) == 2
    assert min(pauses) >= 2


def test_retries_end(server, arrays, pauses):
    client = Client(server.url, retry_seconds=10, transport=Faulty(*[BUSY] * 99))
    with client, pytest.raises(UnavailableError, match="Busy") as caught:
        client.estimate(arrays)
    assert (caught.value.status, caught.value.code) == (429, "overloaded")
    assert 2 < sum(pauses) <= 10


def test_a_refusal_of_the_input_is_not_retried(server, arrays):
    with Client(server.url, transport=(wire := Faulty())) as client, pytest.raises(InputError):
        client.estimate(arrays, gamma=2)
    assert wire.n_requests == 1


def test_a_submit_whose_reply_is_lost_makes_one_job(server, ope, arrays, pauses):
    before = {job.id for job in ope.jobs()}
    with Client(server.url, transport=Faulty(LOST, LOST)) as client:
        job = client.submit.estimate(arrays, **POINT)
    assert {job.id for job in ope.jobs()} - before == {job.id}


def test_a_request_that_always_loses_its_reply_is_given_up(server, arrays, pauses):
    client = Client(server.url, transport=(wire := Faulty(*[LOST] * 99)))
    with client, pytest.raises(UnavailableError):
        client.estimate(arrays, **POINT)
    assert wire.n_requests == transport.MAX_LOST_REPLIES + 1


def test_an_upload_is_sent_again_only_if_it_cannot_have_been_stored(server, ope, pauses):
    before = len(ope.datasets())
    with Client(server.url, transport=Faulty(BUSY, REFUSED, None, LOST)) as client:
        assert client.upload({"reward": [1, 2, 3]}).n_rows == 3
        with pytest.raises(UnavailableError):
            client.upload({"reward": [1, 2, 3]})
    assert len(ope.datasets()) == before + 2


def test_a_delete_whose_reply_is_lost_succeeds(server, ope, pauses):
    with Client(server.url, transport=Faulty(None, LOST)) as client:
        (dataset := client.upload({"reward": [1]})).delete()
    assert dataset not in ope.datasets()


def test_an_upload_that_cannot_be_deleted_is_named_and_costs_no_result(server, ope, caplog):
    with Client(server.url, retry_seconds=0, transport=Faulty(None, None, REFUSED)) as client:
        assert client.estimate(ROOT / "examples/clinic.csv", **POINT).n_trajectories == 1500
    (left := ope.datasets()[0]).delete()
    assert left.id in caplog.text


def test_waiting_outlasts_a_restart(server, arrays, pauses):
    with Client(server.url, transport=Faulty(None, LOST, *[REFUSED] * 10)) as client:
        assert client.submit.estimate(arrays, **POINT).refresh().wait().n_trajectories == 200


def test_an_address_with_no_service_fails_soon_and_hides_its_password(pauses):
    client = Client(f"http://user:hunter2@127.0.0.1:{free_port()}")
    with client, pytest.raises(UnavailableError, match="ope serve") as caught:
        client.estimators()
    assert sum(pauses) < 1
    assert "hunter2" not in f"{caught.value}{client!r}"


@pytest.mark.parametrize("status", [200, 302, 500])
def test_a_reply_that_is_not_the_services_is_shown_as_text(server, status):
    page = httpx.Response(status, text="<h1>\x1b[2JSign in</h1>", headers={"Location": "/login"})
    with Client(server.url, transport=Faulty(page)) as client, pytest.raises(OpeError) as caught:
        client.estimators()
    assert r"\x1b[2JSign in" in str(caught.value)


@pytest.mark.parametrize("url", ["localhost:8000", "127.0.0.1", "ftp://x", "http://"])
def test_a_url_needs_its_scheme(url):
    with pytest.raises(InputError, match="must be like"):
        Client(url)


def test_a_proxy_in_the_environment_is_not_used_for_this_machine(server, monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    with Client(server.url) as client:
        assert client.estimators().find(name="sm_sndr").self_normalized


def test_a_key_that_cannot_be_a_header_is_refused_without_being_shown():
    with pytest.raises(AccessError) as caught:
        Client(api_key="sesame\nmore")
    assert "sesame" not in str(caught.value)


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    """A service that needs a key, and answers nothing directly."""
    settings = {"api_key": "sesame-0123456789", "max_direct_seconds": 1e-9, "workers": 1}
    with Server(tmp_path_factory.mktemp("strict"), **settings) as server:
        yield server


def test_the_key_comes_from_the_argument_or_the_environment(strict, monkeypatch):
    key = strict.settings["api_key"]
    monkeypatch.delenv("OPE_API_KEY", raising=False)
    for wrong in (None, "guess"):
        with Client(strict.url, api_key=wrong) as client, pytest.raises(AccessError) as caught:
            client.upload({"reward": range(10**6)})
        assert "OPE_API_KEY" in str(caught.value)
    with Client(strict.url, api_key=key) as client:
        assert client.datasets() == []
    monkeypatch.setenv("OPE_API_KEY", f"{key}\n")
    monkeypatch.setenv("OPE_URL", strict.url)
    with Client() as client:
        assert client.jobs() == []
        assert key not in repr(client) + strict.log


def test_a_login_for_a_proxy_goes_beside_the_key(strict):
    sent = []
    options = {"api_key": strict.settings["api_key"], "event_hooks": {"request": [sent.append]}}
    for url, login in ((strict.url.replace("//", "//me:pw@"), None), (strict.url, ("me", "pw"))):
        with Client(url, auth=login, **options) as client:
            assert client.datasets() == []
    assert [request.headers["authorization"] for request in sent] == ["Basic bWU6cHc="] * 2


def test_a_heavy_request_becomes_a_job_that_leaves_nothing_behind(strict, ope, arrays, capsys):
    with Client(strict.url, api_key=strict.settings["api_key"], progress=True) as client:
        result = client.estimate(arrays, random_state=3, estimators=["sndr"])
        assert client.jobs() == []
    assert result == ope.estimate(arrays, random_state=3, estimators=["sndr"])
    assert capsys.readouterr().err.endswith("#] 100%\n")


def test_ctrl_c_stops_a_job_that_the_client_made(strict, arrays):
    def interrupt(fraction):
        raise KeyboardInterrupt

    with Client(strict.url, api_key=strict.settings["api_key"], progress=interrupt) as client:
        with pytest.raises(KeyboardInterrupt):
            client.estimate(arrays, estimators=["snpdis"], n_bootstrap_samples=10**7)
        assert client.jobs() == []


def test_a_job_that_the_client_made_and_lost_sight_of_is_named(strict, arrays, pauses):
    options = {"api_key": strict.settings["api_key"], "retry_seconds": 0}
    with Client(strict.url, transport=Faulty(None, None, REFUSED), **options) as client:
        with pytest.raises(UnavailableError) as caught:
            client.estimate(arrays, estimators=["snpdis"], n_bootstrap_samples=10**7)
        [job] = client.jobs()
        job.delete()
    assert job.id in caught.value.__notes__[0]
