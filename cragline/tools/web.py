"""Web search through Tavily, Brave or Serper, for when the documents have nothing."""

import html
import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Unpack

import httpx
from pydantic import Field

from cragline.core.documents import Passage
from cragline.core.errors import Forbidden, RateLimited, ToolError, Unavailable, UsageError
from cragline.core.headers import retry_after
from cragline.core.record import digest
from cragline.core.secrets import Secrets
from cragline.tools.contract import Options, Tool
from cragline.tools.declare import declared
from cragline.tools.wire import HttpReply, clean_headers, exchange, status_error

MAX_RESULTS = 20
MAX_QUERY_WORDS = 50
MAX_QUERY_CHARACTERS = 400

#: A result's URL, title and text.
Hit = tuple[str, str | None, str | None]


@dataclass(frozen=True)
class SearchVendor:
    url: str
    key_header: str
    key_prefix: str
    #: The method, and the arguments of a request for a query and a number of results.
    ask: Callable[[str, int], tuple[str, dict[str, Any]]]
    hits: Callable[[Any], Iterator[Hit]]


def _tavily_hits(data: Any) -> Iterator[Hit]:
    for result in data["results"]:
        yield result["url"], result.get("title"), result.get("content")


def _brave_hits(data: Any) -> Iterator[Hit]:
    for result in (data.get("web") or {}).get("results", ()):  # `web` is absent when nothing matched
        snippets = dict.fromkeys([result.get("description") or "", *(result.get("extra_snippets") or ())])
        yield result["url"], _unmarked(result.get("title") or ""), _unmarked("\n".join(snippets))


def _serper_hits(data: Any) -> Iterator[Hit]:
    for result in [data.get("answerBox") or {}, *data.get("organic", ())]:
        if "link" in result:  # an answer with no source cannot be cited
            yield result["link"], result.get("title"), result.get("snippet") or result.get("answer")


VENDORS = {
    "tavily": SearchVendor(
        "https://api.tavily.com/search",
        "Authorization",
        "Bearer ",
        lambda query, count: ("POST", {"json": {"query": query, "max_results": count}}),
        _tavily_hits,
    ),
    "brave": SearchVendor(
        "https://api.search.brave.com/res/v1/web/search",
        "X-Subscription-Token",
        "",
        lambda query, count: ("GET", {"params": {"q": query, "count": count, "text_decorations": False}}),
        _brave_hits,
    ),
    "serper": SearchVendor(
        "https://google.serper.dev/search",
        "X-API-KEY",
        "",
        lambda query, count: ("POST", {"json": {"q": query, "num": count}}),
        _serper_hits,
    ),
}


def web_search_tool(
    vendor: Literal["tavily", "brave", "serper"],
    *,
    api_key: str | None = None,
    url: str | None = None,
    results: int = 5,
    **options: Unpack[Options],
) -> Tool:
    """Make a tool that searches the web when the documents have no answer.

    The key defaults to TAVILY_API_KEY, BRAVE_API_KEY or SERPER_API_KEY.
    """
    if vendor not in VENDORS:
        raise UsageError(f"There is no web search called {vendor!r}; choose one of: {', '.join(VENDORS)}.")
    if not 1 <= results <= MAX_RESULTS:
        raise UsageError(f"`results` cannot be {results}; choose from 1 to {MAX_RESULTS}.")
    api, variable = VENDORS[vendor], f"{vendor.upper()}_API_KEY"
    if not (key := (api_key or os.environ.get(variable, "")).strip()):
        raise UsageError(f"Web search through {vendor} needs a key; set {variable}, or pass api_key.")
    headers = clean_headers({api.key_header: api.key_prefix + key, "Accept": "application/json"})
    secrets = Secrets([key])

    async def web_search(query: Annotated[str, Field(pattern=r"\S")]) -> list[Passage]:
        """Search the web."""
        method, parts = api.ask(" ".join(query.split()[:MAX_QUERY_WORDS])[:MAX_QUERY_CHARACTERS], results)
        reply = await exchange(httpx.Request(method, url or api.url, headers=headers, **parts), made.card.timeout)
        if reply.status != 200:
            raise _refusal(vendor, reply, secrets)
        try:
            return _passages(api.hits(json.loads(secrets.hide(reply.text))))[:results]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise Unavailable(f"The reply from {vendor} is not a list of results.") from None

    made = declared(web_search, Options(effect="read", max_output=12_000) | options)
    made.card = made.card.replace(fallback=True)
    return made


def _passages(hits: Iterator[Hit]) -> list[Passage]:
    found: dict[str, Passage] = {}
    for url, title, snippet in hits:
        # The address becomes a link in someone's page.
        if (text := (snippet or "").strip()) and url.lower().startswith(("https://", "http://")):
            key = f"web:{digest([url, text])}"
            place: dict[str, Any] = {"doc_id": url, "uri": url, "title": title or "", "start": 0, "end": len(text)}
            found.setdefault(key, Passage(id=key, kind="web", text=text, score=1 / (1 + len(found)), **place))
    return list(found.values())


def _refusal(vendor: str, reply: HttpReply, secrets: Secrets) -> ToolError:
    said = f"{vendor} replied {reply.status}: {secrets.hide(reply.text)[:300]}"
    # Tavily's spent plan, Brave's wrong key and Serper's spent credits: no retry and no other query will mend them.
    if reply.status in (402, 432, 433) or re.search("SUBSCRIPTION_TOKEN_INVALID|Not enough credits", reply.text):
        return Forbidden(said)
    if reply.status == 429 and "x-ratelimit-reset" in reply.headers:
        return RateLimited(said, retry_after=_brave_wait(reply.headers))
    return status_error(reply.status, reply.headers, said, write=False)


def _brave_wait(headers: httpx.Headers) -> float:
    """Brave lists a limit for the second and one for the month, which is 0 on a plan that has none."""
    columns = [re.findall(r"\d+", headers.get(f"x-ratelimit-{name}", "")) for name in ("limit", "remaining", "reset")]
    waits = [float(reset) for limit, left, reset in zip(*columns, strict=False) if int(limit) and not int(left)]
    return max(waits, default=retry_after(headers.get("retry-after", "")) or 1.0)


def _unmarked(text: str) -> str:
    return html.unescape(re.sub("</?strong>", "", text))
