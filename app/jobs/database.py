"""Where the job records are: the URL of an SQLite file or of a PostgreSQL database."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, exc, make_url

from app.errors import ServiceError
from app.settings import Settings

LEAST_SQLITE = (3, 35)  # The first with RETURNING.
TIMEOUTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "10"}


def database_url(settings: Settings) -> str:
    if settings.database_url is None:
        return _sqlite(settings.data_dir / "jobs.sqlite")
    try:
        url = _postgresql(settings.database_url.get_secret_value())
    except (ValueError, exc.ArgumentError):  # Their messages may quote the password.
        url = None
    if url is None or not url.database:
        detail = "OPE_DATABASE_URL must be like postgresql://USER:PASSWORD@HOST:PORT/NAME."
        raise ServiceError(503, "store_down", detail)
    return url.render_as_string(hide_password=False)


def _sqlite(path: Path) -> str:
    if sqlite3.sqlite_version_info < LEAST_SQLITE:
        detail = (
            f"This Python has SQLite {sqlite3.sqlite_version}, and jobs need 3.35 or later. "
            "Upgrade it, or set OPE_DATABASE_URL."
        )
        raise ServiceError(503, "store_down", detail)
    path.touch(mode=0o600)  # A job's error can quote its data.
    try:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA journal_mode=WAL")  # Readers then never wait for a writer.
    except sqlite3.Error as error:
        raise ServiceError(503, "store_down", f"{path} cannot be opened: {error}.") from None
    return URL.create("sqlite", database=str(path)).render_as_string()


def _postgresql(text: str) -> URL:
    """libpq takes `HOST:PORT,HOST:PORT` after the @, and SQLAlchemy only as lists in the query."""
    query = TIMEOUTS
    if several := re.fullmatch(r"(\w+://(?:.*@)?)([^/@]*,[^/@]*)(/[^@]*)", text):
        text, hosts = several[1] + several[3], several[2].split(",")
        urls = [make_url(f"postgresql://{host}") for host in hosts]
        query = query | {
            "host": ",".join(url.host or "" for url in urls),
            "port": ",".join(str(url.port or 5432) for url in urls),
            "target_session_attrs": "read-write",  # A standby could take no job.
        }
    url = make_url(text)
    return url.set(drivername="postgresql", query={**query, **url.query})
