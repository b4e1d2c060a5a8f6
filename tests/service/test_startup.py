"""A service that cannot start says why."""

import os
import sqlite3

import psycopg
import pytest
from sqlalchemy import make_url

from app.errors import ServiceError
from app.http.server import check_exposure
from app.jobs.database import database_url
from app.settings import Settings, unknown_names
from tests.support.server import Server, Worker, free_port


def complaint(process):
    try:
        assert process.start(wait=False).process.wait(120) == 2
        assert "Traceback" not in process.log
        return process.log
    finally:
        process.close()


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_beyond_loopback_needs_a_key_or_an_explicit_waiver(address):
    with pytest.raises(ServiceError, match="OPE_API_KEY"):
        check_exposure(address, Settings(api_key=None))
    check_exposure(address, Settings(api_key="secret"))
    check_exposure(address, Settings(api_key=None, allow_unauthenticated=True))


def test_a_bad_setting_is_named_and_not_echoed(tmp_path):
    said = complaint(
        Server(tmp_path, workers="many", cors_origins="*", database_url="mysql://me:hunter2@db")
    )
    assert "OPE_WORKERS" in said
    assert "OPE_CORS_ORIGINS" in said
    assert "OPE_DATABASE_URL" in said
    assert "hunter2" not in said


def test_a_port_in_use(tmp_path, server):
    assert "in use" in complaint(Server(tmp_path, port=server.settings["port"]))


def test_two_embedded_services_cannot_share_a_data_directory(server):
    assert "Another service is using" in complaint(Server(server.data_dir))


def test_a_worker_needs_a_database_that_answers(tmp_path):
    assert "OPE_DATABASE_URL" in complaint(Worker(tmp_path))
    url = f"postgresql://ope:hunter2@127.0.0.1:{free_port()}/ope"
    said = complaint(Worker(tmp_path, database_url=url))
    assert "Connection refused" in said
    assert "hunter2" not in said


def test_a_read_only_database(tmp_path, postgres):
    url = postgres.new_database("frozen")
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("ALTER DATABASE frozen SET default_transaction_read_only = on")
    assert "read-only" in complaint(Server(tmp_path, database_url=url))


def test_an_old_sqlite(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(ServiceError, match=r"3\.35"):
        database_url(Settings(data_dir=tmp_path))


@pytest.mark.parametrize("rest", ["db:port/ope", "a:1,b:x/ope", "db", "db:5432/"])
def test_a_malformed_url_is_named_and_not_echoed(rest):
    with pytest.raises(ServiceError, match="OPE_DATABASE_URL") as error:
        database_url(Settings(database_url=f"postgresql://ope:hunter2@{rest}"))
    assert "hunter2" not in str(error.value)


def test_a_list_of_hosts_leads_to_the_one_that_takes_writes():
    url = make_url(database_url(Settings(database_url="postgres://me:a,b/c@x:1,[::1],z:3/ope")))
    assert (url.username, url.password, url.database) == ("me", "a,b/c", "ope")
    wanted = {"host": "x,::1,z", "port": "1,5432,3", "target_session_attrs": "read-write"}
    assert wanted.items() <= url.query.items()


@pytest.fixture
def environment(monkeypatch):
    def give(**variables):
        for name in [name for name in os.environ if name.startswith("OPE_")]:
            monkeypatch.delenv(name)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return Settings()

    return give


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPE_API_KEY", ""),
        ("OPE_API_KEY", " \n"),
        ("OPE_APIKEY", "secret"),
        ("ope_api_kye", "secret"),
        ("OPE_TOKEN", "secret"),
        ("OPE_API_KEY_FILE", "secret"),
    ],
)
def test_a_slip_in_the_key_starts_no_open_service(environment, name, value):
    with pytest.raises(ServiceError, match="OPE_API_KEY") as error:
        unknown_names(environment(**{name: value}))
    assert "secret" not in str(error.value)


def test_a_misspelt_setting_stops_the_command(tmp_path):
    assert "Did you mean OPE_WORKERS?" in complaint(Server(tmp_path, worker=2))


def test_what_kubernetes_and_the_client_set_is_no_slip(environment):
    links = {"OPE_URL": "http://ope", "OPE_IMAGE_TAG": "7"}
    for service in ("OPE", "OPE_API", "OPE_KEYCLOAK"):
        links |= {
            f"{service}_PORT": "tcp://10.0.0.11:80",
            f"{service}_PORT_80_TCP": "tcp://10.0.0.11:80",
            f"{service}_PORT_80_TCP_ADDR": "10.0.0.11",
            f"{service}_SERVICE_HOST": "10.0.0.11",
            f"{service}_SERVICE_PORT": "80",
            f"{service}_SERVICE_PORT_HTTP": "80",
        }
    settings = environment(**links)
    assert (settings.port, unknown_names(settings)) == (8000, ["OPE_IMAGE_TAG"])
    assert not unknown_names(environment(OPE_API_KEY="", OPE_ALLOW_UNAUTHENTICATED="true"))
