"""A request that is not served, as its client is told of it."""

import math

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy import exc
from starlette.exceptions import HTTPException

from cragline.core.errors import CraglineError, ModelError, ModelLoadError, StoreError, UsageError
from cragline.core.log import logger
from cragline.core.record import Record, storable
from cragline.storage.leases import LeaseLost

_OUTAGES = exc.OperationalError, exc.InterfaceError, exc.TimeoutError, StoreError, ModelLoadError, ModelError
_CODES = {401: "unauthenticated", 403: "forbidden", 404: "not_found", 405: "method_not_allowed", 413: "too_large"}


class Fault(Record):
    #: Stable, from an open set.
    code: str
    message: str


class Problem(Record):
    """The body of every error. OpenAI's clients read this shape too."""

    error: Fault


class Refused(CraglineError):
    def __init__(self, status: int, code: str, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.retry_after = status, code, retry_after
        self.headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        if retry_after is not None:
            self.headers["Retry-After"] = str(max(1, math.ceil(retry_after)))

    @property
    def problem(self) -> Problem:
        return Problem(error=Fault(code=self.code, message=storable(str(self))))

    def response(self) -> JSONResponse:
        return JSONResponse(self.problem.model_dump(), self.status, self.headers)


def not_found(what: str) -> Refused:
    """One sentence for what does not exist and for what is someone else's, so that neither can be probed for."""
    return Refused(404, "not_found", f"There is no such {what}, or it is not open to you.")


def refusal_for(error: Exception) -> Refused | None:
    """None for a bug."""
    match error:
        case Refused():
            return error
        case RequestValidationError():
            fault = error.errors()[0]  # whose input may be huge, secret or not JSON
            return Refused(422, "invalid_request", f"{'.'.join(map(str, fault['loc'])):.100}: {fault['msg']}.")
        case HTTPException():
            refused = Refused(error.status_code, _CODES.get(error.status_code, "invalid_request"), str(error.detail))
            refused.headers |= error.headers or {}
            return refused
        case LeaseLost():
            return Refused(503, "interrupted", "The run was taken over or erased; ask again.", retry_after=1)
        case _ if isinstance(error, _OUTAGES) or (isinstance(error, exc.DBAPIError) and error.connection_invalidated):
            # Its words name hosts and paths, so only the log has them.
            logger().warning("unavailable", cause=str(error).partition("\n")[0])
            return Refused(503, "unavailable", "Something that the server needs is down; try again.", retry_after=2)
        case UsageError():
            return Refused(422, "invalid_request", str(error))
    return None
