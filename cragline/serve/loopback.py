"""Keeping a server that has no authentication to its own machine, and from the sites open in that machine's browser."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from cragline.serve.errors import Rejection


def is_loopback(host: str) -> bool:
    """By its spelling alone: a name that resolves to this machine may be anyone's."""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class LoopbackOnly:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (foreign := _foreign(scope)):
            message = (
                f"This server was started without authentication, so it refuses a foreign {foreign}; "
                "run `cragline keys create USER`, and start it again."
            )
            return await Rejection(403, "foreign_request", message).response()(scope, receive, send)
        return await self.app(scope, receive, send)


def _foreign(scope: Scope) -> str | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    try:
        if not is_loopback(urlsplit(f"//{host}").hostname or ""):
            return "Host header"
    except ValueError:
        return "Host header"
    if headers.get("origin") not in (None, f"{scope['scheme']}://{host}"):
        return "Origin header"
    # Someone else's uvicorn may listen anywhere, and a proxy on this machine may speak for anyone.
    return "address" if scope.get("client") and not is_loopback(scope["client"][0]) else None
