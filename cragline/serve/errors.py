"""A request that is not served, as its client is told of it."""

import math
from typing import Any

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy import exc
from starlette.exceptions import HTTPException

from cragline.core.errors import (
    CraglineError,
    ModelError,
    ModelLoadError,
    OutOfBudget,
    Refused,
    StoreError,
    StoreUnavailable,
    UsageError,
)
from cragline.core.log import logger
from cragline.core.record import Record, storable

_OUTAGES = exc.OperationalError, exc.InterfaceError, exc.TimeoutError, StoreError, ModelLoadError, ModelError
_CODES = {401: "unauthenticated", 403: "forbidden", 404: "not_found", 405: "method_not_allowed", 413: "too_large"}


class Fault(Record):
    #: Stable, from an open set.
    code: str
    message: str


class Problem(Record):
    """The body of every error. OpenAI's clients read this shape too."""

    error: Fault


PROBLEMS: dict[int | str, Any] = {
    "4XX": {"model": Problem, "description": "Not served as it stands. A 429 has Retry-After."},
    503: {"model": Problem, "description": "Not served for now. It has Retry-After."},
}


class Rejection(CraglineError):
    def __init__(self, status: int, code: str, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        if retry_after is not None:
            self.headers["Retry-After"] = str(max(1, math.ceil(retry_after)))

    @property
    def problem(self) -> Problem:
        return Problem(error=Fault(code=self.code, message=storable(str(self))))

    def response(self) -> JSONResponse:
        return JSONResponse(self.problem.model_dump(), self.status, self.headers)


BUG = Rejection(500, "internal_error", "The server failed; its log has the cause.")


def not_found(what: str) -> Rejection:
    """One sentence for what does not exist and for what is someone else's, so that neither can be probed for."""
    return Rejection(404, "not_found", f"There is no such {what}, or it is not open to you.")


def rejection_for(error: Exception) -> Rejection | None:
    """None for a bug."""
    match error:
        case Rejection():
            return error
        case StoreUnavailable():
            return _unavailable(error, error.effects_told)
        case Refused():
            return Rejection(error.status, error.code, str(error), retry_after=error.retry_after)
        case RequestValidationError():
            fault = error.errors()[0]  # whose input may be huge, secret or not JSON
            return Rejection(422, "invalid_request", f"{'.'.join(map(str, fault['loc'])):.100}: {fault['msg']}.")
        case HTTPException():
            rejection = Rejection(
                error.status_code, _CODES.get(error.status_code, "invalid_request"), str(error.detail)
            )
            rejection.headers |= error.headers or {}
            return rejection
        case _ if isinstance(error, _OUTAGES) or (isinstance(error, exc.DBAPIError) and error.connection_invalidated):
            return _unavailable(error)
        case OutOfBudget():  # an annotator's, since a run's is an answer
            return _unavailable(error)
        case UsageError():
            return Rejection(422, "invalid_request", str(error))
    return None


def _unavailable(error: Exception, effects: str = "") -> Rejection:
    """The cause names hosts and paths, so only the log has it."""
    logger().warning("unavailable", cause=str(error).partition("\n")[0])
    message = f"Something that the server needs is down; try again. {effects}".strip()
    return Rejection(503, "unavailable", message, retry_after=2)
