"""The chat page: static files, which hold no secret and so need no key."""

from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILES = {file.name: file.read_bytes() for file in files(__name__).iterdir() if file.name.split(".")[-1] in _TYPES}

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'; style-src 'self'"
)
#: A trace brings its styles with it, and the sandboxed frame that shows it inherits this policy.
_TRACE_POLICY = f"{_POLICY} 'unsafe-inline'; frame-src blob:"

router = APIRouter(include_in_schema=False)


@router.get("/")
async def index() -> Response:
    return await asset("index.html")


@router.get("/page/{name}")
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
