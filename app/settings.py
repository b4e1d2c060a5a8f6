"""What an operator can set, as `OPE_*` environment variables."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.errors import ServiceError
from app.memory import share_of_memory
from estimators.runner import usable_cores

GIB = 2**30
PREFIX_PATTERN = r"(/[A-Za-z0-9_~@-][A-Za-z0-9._~@-]*)*/?"
# The client's address, and what Kubernetes sets for each Service whose name begins with `ope`.
_NOT_OURS = re.compile(r"OPE_URL|OPE_(\w+_)?(SERVICE_(HOST|PORT\w*)|PORT_\d+_\w+)")
_LINK = ("tcp://", "udp://", "sctp://")


def _split_at_commas(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


_COMMAS = BeforeValidator(_split_at_commas)
Host = Annotated[str, Field(pattern=r"^[a-z0-9._-]+$")]
Origin = Annotated[str, Field(pattern=r"^https?://[^/*]+$")]


class Settings(BaseSettings):
    """settings.md and limits.md in docs/reference describe each field."""

    model_config = SettingsConfigDict(
        env_prefix="OPE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    root_path: str = Field("", pattern=f"^{PREFIX_PATTERN}$")
    data_dir: Path = Path("ope-data")
    database_url: SecretStr | None = None
    health_file: Path | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    api_key: SecretStr | None = None
    allow_unauthenticated: bool = False
    allowed_hosts: Annotated[tuple[Host, ...], NoDecode, _COMMAS] = ()
    cors_origins: Annotated[tuple[Origin, ...], NoDecode, _COMMAS] = ()

    workers: NonNegativeInt = Field(default_factory=lambda: min(4, usable_cores()))
    takeover_seconds: float = Field(30, ge=3)
    part_seconds: PositiveFloat = 2
    stop_seconds: NonNegativeInt = 20
    retention_days: float | None = Field(None, gt=0, le=36_500)

    max_body_bytes: ByteSize = ByteSize(min(GIB // 2, share_of_memory(0.2)))
    max_upload_bytes: ByteSize = ByteSize(20 * GIB)
    max_inflated_bytes: ByteSize = ByteSize(100 * GIB)
    min_free_bytes: ByteSize = ByteSize(GIB // 4)
    max_silence_seconds: PositiveFloat = 60
    max_direct_seconds: PositiveFloat = 60
    max_api_memory_bytes: ByteSize = ByteSize(share_of_memory(0.75))
    max_computing: PositiveInt = Field(default_factory=lambda: max(4, usable_cores()))
    max_waiting: NonNegativeInt = 256
    max_uploads: PositiveInt = 16
    max_watchers: PositiveInt = 1000
    max_queued_jobs: PositiveInt = 1000
    max_job_seconds: PositiveFloat = 24 * 3600
    max_job_memory_bytes: ByteSize = ByteSize(share_of_memory(0.5))
    max_memory_bytes: ByteSize | None = None

    @property
    def max_work_bytes(self) -> int:
        """For all work together. By default it leaves room for any one cap that was raised."""
        caps = share_of_memory(0.75), self.max_api_memory_bytes, self.max_job_memory_bytes
        return self.max_memory_bytes or max(caps)

    @property
    def max_held_bytes(self) -> int:
        """For the bodies that the API holds, which must fit beside the work."""
        return max(self.max_body_bytes, min(4 * self.max_body_bytes, share_of_memory(0.2)))

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_link(cls, port: object) -> object:
        """Kubernetes sets OPE_PORT=tcp://… for a Service named `ope`."""
        return cls.model_fields["port"].default if str(port).startswith(_LINK) else port

    @field_validator("api_key")
    @classmethod
    def _stripped(cls, key: SecretStr | None) -> SecretStr | None:
        """A secret that was made from a file often ends in a newline, which no header can hold."""
        text = key.get_secret_value().strip() if key else ""
        return SecretStr(text) if text else None

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("database_url")
    @classmethod
    def _postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise ValueError("must start with postgresql://; leave it unset to use SQLite")
        return url


def unknown_names(settings: Settings) -> list[str]:
    """The `OPE_*` variables that set nothing. Refuses a slip that could leave the service open."""
    known = [name.upper() for name in Settings.model_fields]
    given = {name.upper(): value for name, value in os.environ.items()}
    is_open = settings.api_key is None and not settings.allow_unauthenticated
    if is_open and "OPE_API_KEY" in given:
        raise _bad_setting("OPE_API_KEY is empty. Give it a key, or unset it.")
    unknown = [
        name
        for name, value in given.items()
        if name.startswith("OPE_") and name[4:] not in known
        if not (_NOT_OURS.fullmatch(name) or value.startswith(_LINK))
    ]
    for name in unknown:
        meant = get_close_matches(name[4:], known, 1, cutoff=0.8)
        if meant or (is_open and re.search("KEY|TOKEN", name)):
            raise _bad_setting(
                f"{name} is not a setting. Did you mean OPE_{[*meant, 'API_KEY'][0]}?"
            )
    return unknown


def _bad_setting(detail: str) -> ServiceError:
    return ServiceError(500, "bad_setting", detail)
