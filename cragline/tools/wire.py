"""What the tools that speak HTTP share: one exchange, its failures as typed errors, and keys kept out of both."""

import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import httpx

from cragline.core.errors import (
    Forbidden,
    InvalidArguments,
    NotFound,
    OutcomeUnknown,
    RateLimited,
    ToolError,
    Unavailable,
    UsageError,
)
from cragline.core.headers import retry_after

MAX_BODY_BYTES = 2_000_000
PUBLIC_HEADER = re.compile(r"accept.*|content-type|user-agent|.*version", re.IGNORECASE)

#: Statuses that say the request was not acted on. A 409 is absent, because it is also the reply to a repeated
#: idempotency key. So is a 503, which a proxy also sends when the service fails midway.
REFUSALS: dict[int, type[ToolError]] = {
    **dict.fromkeys([400, 405, 413, 414, 415, 422], InvalidArguments),
    **dict.fromkeys([401, 403, 407, 451], Forbidden),
    **dict.fromkeys([404, 410], NotFound),
    **dict.fromkeys([408, 425], Unavailable),
    429: RateLimited,
    501: ToolError,
}


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: httpx.Headers
    text: str
    #: Whether the body ended before the server had sent it all.
    broken: bool


def clean_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """A key read from a file ends in a line break, which the HTTP client would refuse by quoting the key."""
    for name, value in headers.items():
        if not isinstance(value, str) or not re.fullmatch(r"[ -~]+", value.strip()):
            raise UsageError(f"The {name} header must be one line of ASCII text; check where its value comes from.")
    return {name: value.strip() for name, value in headers.items()}


def credentials(headers: Mapping[str, str]) -> list[str]:
    return [value for name, value in headers.items() if not PUBLIC_HEADER.fullmatch(name)]


async def exchange(request: httpx.Request, timeout: float) -> HttpReply:
    """Send once, following no redirect.

    Each exchange has its own connection. On a kept one that the server has just closed, a write that was never read
    would have an unknown outcome.
    """
    # Connecting gives up well before the tool does, while it is still certain that nothing was sent.
    request.extensions["timeout"] = httpx.Timeout(None, connect=timeout / 3).as_dict()
    try:
        async with httpx.AsyncClient(verify=_trust()) as client:
            return await _read(await client.send(request, stream=True))
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        raise Unavailable(f"{request.url.host} cannot be reached ({type(error).__name__}).") from error
    except (httpx.RequestError, httpx.InvalidURL) as error:
        # Not chained: a protocol error quotes what the server sent.
        raise OutcomeUnknown(f"{request.url.host} gave no usable reply ({type(error).__name__}).") from None


def status_error(status: int, headers: Mapping[str, str], message: str, *, write: bool) -> ToolError:
    unsure = status >= 500 or (write and (status == 409 or status < 400))
    kind = REFUSALS.get(status, OutcomeUnknown if unsure else ToolError)
    return kind(message, retry_after=retry_after(headers.get("retry-after", "")))


async def _read(response: httpx.Response) -> HttpReply:
    """The status settles the outcome, whatever then becomes of the body."""
    body, broken = bytearray(), False
    try:
        async for part in response.aiter_bytes():
            body += part
            if len(body) > MAX_BODY_BYTES:
                break
    except httpx.RequestError:
        broken = True
    finally:
        await response.aclose()
    text = body[:MAX_BODY_BYTES].decode(response.encoding or "utf-8", errors="replace")
    return HttpReply(response.status_code, response.headers, text.removeprefix("\ufeff"), broken)


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()
