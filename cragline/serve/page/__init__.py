"""The chat page: its static files, which hold no secret and so need no key, and the routes that only it uses."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, HTTPException, Response

from cragline.serve.page import views
from cragline.serve.routes import authenticated
from cragline.serve.service import Service

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILES = {file.name: file.read_bytes() for file in files(__name__).iterdir() if file.name.split(".")[-1] in _TYPES}
_FILES["markdown.css"] = files("cragline.traces.viewer").joinpath("markdown.css").read_bytes()

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'; style-src 'self'"
)
#: A trace brings its styles with it, and the sandboxed frame that shows it inherits this policy.
_TRACE_POLICY = f"{_POLICY} 'unsafe-inline'; frame-src blob:"


def routes(service: Service, authenticate: Callable[..., Any]) -> APIRouter:
    own = authenticated("/page/views", service, authenticate)
    own.get("/setup")(views.read_setup)
    own.post("/markdown")(views.parse_markdown)
    own.post("/source")(views.locate_quote)
    router = APIRouter(include_in_schema=False)
    router.include_router(own)
    router.get("/")(index)
    router.get("/page/{name}")(asset)
    return router


async def index() -> Response:
    return await asset("index.html")


async def asset(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404, "The chat page has no such file.")
    headers = {
        "Content-Security-Policy": _TRACE_POLICY if name == "trace.html" else _POLICY,
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-cache",
    }
    return Response(_FILES[name], media_type=_TYPES[name.split(".")[-1]], headers=headers)
