"""The errors that a caller can see, as RFC 9457 problems."""

from http import HTTPStatus

from pydantic import BaseModel, Field


class Problem(BaseModel):
    """An error reply, sent as `application/problem+json`."""

    title: str
    status: int
    code: str = Field(description="A stable name for the kind of fault.")
    detail: str = Field(description="The cause, and the likely mend.")
    field: str | None = Field(None, description="The request field at fault.")
    row: int | None = Field(None, description="The first bad row, counted from 0.")


class ServiceError(Exception):
    """The one error class: its status and code say what kind of fault it is."""

    def __init__(
        self,
        status: int,
        code: str,
        detail: str,
        *,
        field: str | None = None,
        row: int | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(detail)
        title = HTTPStatus(status).phrase
        self.problem = Problem(
            title=title, status=status, code=code, detail=detail, field=field, row=row
        )
        self.headers = headers or {}

    def __reduce__(self) -> tuple[object, ...]:
        """It crosses from a process to the service."""
        problem = self.problem
        return ServiceError, (problem.status, problem.code, problem.detail), vars(self)


def try_later(status: int, code: str, detail: str, seconds: int = 1) -> ServiceError:
    """A refusal that the same request may pass after `seconds`."""
    return ServiceError(status, code, detail, headers={"Retry-After": str(seconds)})


def store_down() -> ServiceError:
    return try_later(503, "store_down", "The job store fails. The log has the cause.", 5)
