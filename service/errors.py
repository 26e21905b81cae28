"""Every error is `{"detail": "<one sentence>"}`, with the status that its kind has."""

from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from tilewright.db.database import Damaged, Unavailable
from tilewright.db.sweeps import QueueFull
from tilewright.tiling.errors import Refused, describe
from tilewright.tiling.registry import UnknownOp

FAILURES = (Refused, Unavailable, Damaged)


class Problem(BaseModel):
    detail: str


class NotFound(HTTPException):
    def __init__(self, kind: str, identifier: object) -> None:
        super().__init__(404, f"no {kind} has the id {str(identifier)[:64]!r}")


_MEANINGS = {
    401: "The token is missing or wrong",
    403: "The token may only read, or the request comes from another origin",
    404: "No such op or id",
    413: "The body is too large",
    422: "The request is refused; `detail` names the field, its value and the rule",
    429: "Too many sweeps, or runs on the CPU, are waiting",
    503: "The database is out of reach",
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)


def problem_of(failure: Exception) -> JSONResponse:
    if isinstance(failure, Refused):
        return problem({UnknownOp: 404, QueueFull: 429}.get(type(failure), 422), str(failure))
    return problem(503, str(failure), {"Retry-After": "1"} if isinstance(failure, Unavailable) else None)


def install(app: FastAPI) -> None:
    async def failed(request: Request, failure: Exception) -> JSONResponse:
        return problem_of(failure)

    for kind in FAILURES:
        app.add_exception_handler(kind, failed)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        # A location starts with "body", "query" or "path", which the caller knows.
        causes = [{**cause, "loc": cause["loc"][1:] or cause["loc"]} for cause in error.errors()]
        return problem(422, str(describe(causes)))
