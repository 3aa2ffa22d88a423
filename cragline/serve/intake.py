"""What a request goes through before its route sees it: limits of size, time and nesting, and storable text."""

import asyncio
import json
import math
import time
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from cragline.core.record import storable_data
from cragline.serve.errors import Rejection, rejection_for
from cragline.serve.service import Service

MOST_LEVELS = 32
MOST_VALUES = 100_000
#: In bytes a second. A body that comes at least this fast is never too slow, however large it is.
SLOWEST_RATE = 10_000


def guarded(service: Service) -> type[APIRoute]:
    """A class of routes rather than middleware, so that it comes along when the router is mounted elsewhere."""

    class Guarded(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle, settings = super().get_route_handler(), service.settings
            # A route that declares no body reads its own, if any, and only once its caller is known.
            is_json = self.body_field is not None
            limit = settings.max_request_bytes if is_json else settings.max_upload_bytes

            async def answer(request: Request) -> Response:
                try:
                    return await handle(await _taken_in(request, limit, settings.client_seconds, is_json))
                except HTTPException:
                    raise  # from the application's own authentication, for its own handlers
                except ClientDisconnect:
                    return Response(status_code=499)
                except Exception as error:
                    if (rejection := rejection_for(error)) is None:
                        raise
                    if rejection.status in (413, 429, 503):
                        service.on_shed(rejection.code)
                    return rejection.response()

            return answer

    return Guarded


class _Checked(Request):
    parsed: Any = None

    async def json(self) -> Any:
        return self.parsed


async def _taken_in(request: Request, limit: int, seconds: float, is_json: bool) -> Request:
    if any("\0" in str(part) for part in (*request.path_params.values(), *request.query_params.values())):
        raise Rejection(422, "invalid_request", "A URL cannot hold a NUL character.")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise _too_large(limit)
    checked = _Checked(request.scope, _limited(request.receive, limit, seconds))
    if is_json and (body := await checked.body()):
        # A page of another site can post other types without the browser asking first.
        if checked.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Rejection(415, "not_json", "Send the body with the header `Content-Type: application/json`.")
        checked.parsed = _parsed(body)
    return checked


def _limited(receive: Receive, limit: int, seconds: float) -> Receive:
    """Only the time spent waiting for the body counts. After it, the route listens for a hang-up without a limit."""
    size, waited, is_whole = 0, 0.0, False

    async def counted() -> Message:
        nonlocal size, waited, is_whole
        began = time.monotonic()
        try:
            async with asyncio.timeout(None if is_whole else min(seconds, seconds + size / SLOWEST_RATE - waited)):
                message = await receive()
        except TimeoutError:
            too_slow = Rejection(408, "too_slow", "The request's body came too slowly; send it again.")
            too_slow.headers["Connection"] = "close"
            raise too_slow from None
        waited += time.monotonic() - began
        size, is_whole = size + len(message.get("body", b"")), not message.get("more_body")
        if size > limit:
            raise _too_large(limit)
        return message

    return counted


def _too_large(limit: int) -> Rejection:
    return Rejection(413, "too_large", f"The request is larger than {limit:,} bytes; send less at a time.")


def _parsed(body: bytes) -> Any:
    too_deep = Rejection(422, "too_deep", f"The body is nested more than {MOST_LEVELS} levels deep; flatten it.")
    try:
        parsed = json.loads(body, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Rejection(400, "not_json", f"The body is not JSON ({error}).") from error
    level, values = [parsed], 0
    for _ in range(MOST_LEVELS + 1):
        inner = [one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)]
        if not inner:
            return storable_data(parsed)
        if (values := values + sum(map(len, inner))) > MOST_VALUES:
            raise Rejection(413, "too_large", f"The body has more than {MOST_VALUES:,} values; send less at a time.")
        level = [value for one in inner for value in one]
    raise too_deep


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise Rejection(400, "not_json", f"The body holds {number}, which is no number in JSON.")
    return number
