"""Every way that a request can fail, answered as `application/problem+json`."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.datasets.disk import storage_fault
from app.errors import ServiceError

MEDIA_TYPE = "application/problem+json"
FORESEEN = (ServiceError, HTTPException, RequestValidationError, ClientDisconnect, OSError)


def problem_response(error: ServiceError) -> Response:
    problem = error.problem
    body = problem.model_dump_json(exclude_none=True)
    return Response(body, problem.status, error.headers, MEDIA_TYPE)


def as_service_error(error: Exception) -> ServiceError:
    """The problem that `error` stands for. One that we did not foresee is raised again."""
    match error:
        case ServiceError():
            return error
        case HTTPException(status_code=status):
            code = HTTPStatus(status).name.lower()
            detail = f"{error.detail}. /docs lists the routes."
            return ServiceError(status, code, detail, headers=dict(error.headers or {}))
        case RequestValidationError():
            first = error.errors()[0]
            name = str(first["loc"][-1])
            return ServiceError(422, "invalid_parameter", f"`{name}`: {first['msg']}.", field=name)
        case ClientDisconnect():
            return ServiceError(400, "client_gone", "The client left before the reply.")
        case OSError() if fault := storage_fault(error):
            return fault
    raise error


def handle_problems(app: FastAPI) -> None:
    async def reply(request: Request, error: Exception) -> Response:
        return problem_response(as_service_error(error))

    for kind in FORESEEN:
        app.add_exception_handler(kind, reply)
