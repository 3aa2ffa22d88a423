"""HTTP requests to a fixed set of hosts."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import httpx

from cragline.core.errors import Forbidden, InvalidArguments, OutcomeUnknown, ToolError, Unavailable, UsageError
from cragline.core.secrets import Secrets
from cragline.tools.contract import Contract, Options, Tool
from cragline.tools.parameters import SchemaParameters
from cragline.tools.results import from_json
from cragline.tools.rules import ToolContext
from cragline.tools.wire import HttpReply, clean_headers, credentials, exchange, status_error

READS = {"GET", "HEAD"}
METHODS = READS | {"POST", "PUT", "PATCH", "DELETE"}
MAX_REDIRECTS = 5
USUAL_HEADERS = {"Accept": "application/json, text/*;q=0.9, */*;q=0.1", "User-Agent": "cragline"}


def http_tool(
    hosts: Iterable[str] | Mapping[str, Mapping[str, str]],
    *,
    methods: Iterable[str] = ("GET",),
    **options: Unpack[Options],
) -> Tool:
    """Make a tool that sends requests to `hosts`, which may map each host to headers that it alone is sent.

    A host is `api.example.com` (HTTPS) or an origin such as `http://orders:8080`. With any method but GET and HEAD the
    tool is a write.

    At most 2 MB of a reply is read, `Retry-After` is passed on, and an echoed header value becomes `[hidden]`.

    - `Unavailable`: no connection, 408 and 425. For a read, also silence, a broken body, and 5xx except 501.
    - `OutcomeUnknown`, for a write: silence, 5xx except 501, 301, 302, 409, and any failure after a 307 or 308.
    - `InvalidArguments`: 400, 405, 413, 414, 415 and 422.
    - `Forbidden`: 401, 403, 407 and 451. `NotFound`: 404 and 410. `RateLimited`: 429.
    - `ToolError`: 501 and any other 4xx.

    A read follows up to five redirects. A write follows 307 and 308 with the same key, and succeeds on a 303 or any
    2xx, even with a broken body. A 202 is reported as not yet carried out.
    """
    allowed = sorted({method.upper() for method in ([methods] if isinstance(methods, str) else methods)})
    if not allowed or not METHODS.issuperset(allowed):
        raise UsageError(f"`methods` cannot be {allowed}; choose from: {', '.join(sorted(METHODS))}.")
    client = _Client(hosts)
    defaults = Options(
        name="http_request",
        description=f"Send an HTTP request to {' or '.join(client.headers)}.",
        effect="read" if READS.issuperset(allowed) else "write",
    )

    async def request(url: str, method: str = allowed[0], body: Any = None, *, ctx: ToolContext) -> object:
        return await client.request(method, url, body, ctx.idempotency_key, made.card.timeout)

    made: Contract = Contract(
        request,
        lambda values, ctx: lambda: request(**values, ctx=ctx),
        _Parameters(allowed, client),
        defaults | options,
    )
    return made


class _Client:
    def __init__(self, hosts: Iterable[str] | Mapping[str, Mapping[str, str]]) -> None:
        if not isinstance(hosts, Mapping):
            hosts = {host: {} for host in ([hosts] if isinstance(hosts, str) else hosts)}
        if not hosts:
            raise UsageError("An HTTP tool needs the hosts that it may call; list at least one.")
        self.headers = {_declared(host): clean_headers(headers) for host, headers in hosts.items()}
        self._secrets = Secrets(value for headers in self.headers.values() for value in credentials(headers))

    def check(self, text: str) -> httpx.URL:
        try:
            url = httpx.URL(text)
            whole = url.scheme and url.host
        except (httpx.InvalidURL, ValueError) as error:
            raise InvalidArguments("url: this is not a valid URL.") from error
        if not whole:
            raise InvalidArguments(f"url: give it in full, starting with {' or '.join(self.headers)}.")
        if url.userinfo or _origin(url) not in self.headers:
            raise Forbidden(f"This tool may call only {' and '.join(self.headers)}, with no user name in the URL.")
        return url

    async def request(self, method: str, url: str, body: Any, key: str, timeout: float) -> object:
        write = method not in READS
        reply = await self._follow(method, self.check(url), body, key, timeout)
        # 303 is how a server says that it has acted, and where the result may be read.
        if not (200 <= reply.status < 300 or (write and reply.status == 303)):
            raise status_error(reply.status, reply.headers, self._summary(reply), write=write)
        if write:
            return {"status": _status(reply), "reply": "unreadable" if reply.broken else self._content(reply) or None}
        if reply.broken:
            raise Unavailable("The reply broke off.")
        return self._content(reply) if reply.text else _status(reply)

    async def _follow(self, method: str, url: httpx.URL, body: Any, key: str, timeout: float) -> HttpReply:
        write = method not in READS
        followed = (307, 308) if write else (301, 302, 303, 307, 308)
        reply = await exchange(self._build(method, url, body, key), timeout)
        for _ in range(MAX_REDIRECTS):
            if reply.status not in followed or "location" not in reply.headers:
                break
            try:
                url = self.check(str(url.join(reply.headers["location"])))
                reply = await exchange(self._build(method, url, body, key), timeout)
            except ToolError as error:
                if write:
                    raise OutcomeUnknown(f"The request was redirected, and then failed: {error}") from error
                raise
            # Some frameworks act first and then redirect with 307, so a refusal there proves nothing.
            if write and reply.status >= 400:
                raise OutcomeUnknown(f"The request was redirected, and then failed: {self._summary(reply)}")
        return reply

    def _build(self, method: str, url: httpx.URL, body: Any, key: str) -> httpx.Request:
        """Made afresh for each hop, so that no header or cookie follows a redirect to another host."""
        headers = httpx.Headers(USUAL_HEADERS)
        headers.update(self.headers[_origin(url)])
        if method in READS:
            return httpx.Request(method, url, headers=headers)
        if key:
            headers["Idempotency-Key"] = key
        return httpx.Request(method, url, headers=headers, json=body)

    def _summary(self, reply: HttpReply) -> str:
        return f"{_status(reply)}. {self._secrets.hide(reply.text)[:500]}".strip()

    def _content(self, reply: HttpReply) -> object:
        text, kind = self._secrets.hide(reply.text), reply.headers.get("content-type", "").lower()
        if "\0" in text[:4096]:
            return "The reply is not text."
        return _page_text(text) if "html" in kind else from_json(text)


class _Parameters(SchemaParameters):
    """The host is checked with the arguments, so that nobody is asked to approve a call that would be refused."""

    def __init__(self, methods: list[str], client: _Client) -> None:
        properties: dict[str, Any] = {"url": {"type": "string", "description": "In full, with any query string."}}
        properties["method"] = {"type": "string", "enum": methods} | ({} if methods[1:] else {"default": methods[0]})
        if not READS.issuperset(methods):
            properties["body"] = {"type": "object", "description": "Sent as JSON."}
        super().__init__({"properties": properties, "required": ["url", "method"] if methods[1:] else ["url"]})
        self._client = client

    def canonical(self, arguments: dict[str, Any]) -> dict[str, Any]:
        canonical = super().canonical({name: value for name, value in arguments.items() if value is not None})
        return canonical | {"url": str(self._client.check(str(canonical["url"])).copy_with(fragment=None))}


def _declared(host: str) -> str:
    try:
        url = httpx.URL(host if "://" in host else f"https://{host}")
        plain = url.host and "*" not in host and url.raw_path == b"/" and not url.userinfo
    except (httpx.InvalidURL, ValueError):
        plain = False
    if not plain or url.scheme not in ("http", "https"):
        raise UsageError("Write a host as api.example.com or http://orders:8080, with no path, wildcard or password.")
    return _origin(url)


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode('ascii')}"


def _status(reply: HttpReply) -> str:
    unfinished = ", not yet carried out" if reply.status == 202 else ""
    return f"HTTP {reply.status} {httpx.codes.get_reason_phrase(reply.status)}".strip() + unfinished


def _page_text(page: str) -> str:
    from cragline.knowledge.readers.html import html_text

    return html_text(page)
