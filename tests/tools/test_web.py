from urllib.parse import parse_qs, urlsplit

import pytest

from cragline.core.errors import UsageError
from cragline.tools import Forbidden, RateLimited, ToolError, Unavailable, web_search_tool
from tests.tools.calling import call

KEY = "secret-4471"
URL, TITLE, TEXT = "https://example.com/nevis", "Ben Nevis & Glen Coe", "Ben Nevis is 1,345 m high."
REPLIES = {
    "tavily": {
        "query": "q",
        "answer": None,
        "results": [{"title": TITLE, "url": URL, "content": TEXT, "score": 0.81, "raw_content": None}],
        "response_time": 1.6,
    },
    "brave": {
        "type": "search",
        "query": {"original": "q"},
        "web": {
            "type": "search",
            "results": [
                {
                    "title": "Ben Nevis &amp; Glen Coe",
                    "url": URL,
                    "description": "<strong>Ben Nevis</strong> is 1,345 m high.",
                    "extra_snippets": None,
                }
            ],
        },
    },
    "serper": {
        "searchParameters": {"q": "q", "type": "search"},
        "answerBox": {"title": "Height", "answer": "1,345 m"},
        "organic": [
            {"title": TITLE, "link": URL, "snippet": TEXT, "position": 1},
            {"title": "A video", "link": "https://example.com/video", "position": 2},
            {"title": "Not a page", "link": "javascript:void(0)", "snippet": TEXT, "position": 3},
        ],
    },
}


def search(vendor, server, query="How high is Ben Nevis?"):
    return call(web_search_tool(vendor, api_key=KEY, url=server.url, results=3), query=query)


@pytest.mark.parametrize("vendor", REPLIES)
def test_results_are_passages_marked_as_web(vendor, server):
    [found] = search(vendor, server.reply(200, REPLIES[vendor])).passages
    assert (found.kind, found.uri, found.doc_id, found.title, found.text) == ("web", URL, URL, TITLE, TEXT)


def test_each_vendor_is_asked_in_its_own_way(server):
    for vendor, reply in REPLIES.items():
        search(vendor, server.reply(200, reply), "R&D #1?")
    tavily, brave, serper = server.requests
    assert (tavily.headers["authorization"], tavily.body) == (f"Bearer {KEY}", {"query": "R&D #1?", "max_results": 3})
    assert (serper.headers["x-api-key"], serper.body) == (KEY, {"q": "R&D #1?", "num": 3})
    assert (brave.method, brave.headers["x-subscription-token"]) == ("GET", KEY)
    assert parse_qs(urlsplit(brave.path).query) == {"q": ["R&D #1?"], "count": ["3"], "text_decorations": ["false"]}


@pytest.mark.parametrize(
    ("vendor", "reply"), [("tavily", {"results": []}), ("brave", {"type": "search"}), ("serper", {"organic": []})]
)
def test_no_match_is_an_empty_result(vendor, reply, server):
    assert search(vendor, server.reply(200, reply)).passages == ()


@pytest.mark.parametrize(
    ("vendor", "status", "reply", "kind"),
    [
        ("tavily", 401, {"detail": {"error": f"Unauthorized: invalid API key {KEY}."}}, Forbidden),
        ("tavily", 432, {"detail": {"error": "This request exceeds your plan's usage limit."}}, Forbidden),
        ("tavily", 429, {"detail": {"error": "Too many requests."}}, RateLimited),
        ("tavily", 500, {"detail": {"error": "Internal Server Error"}}, Unavailable),
        ("tavily", 200, {"results": [{"url": 1, "content": KEY}]}, Unavailable),
        ("brave", 422, {"type": "ErrorResponse", "error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, Forbidden),
        ("brave", 200, "<html>Sign in to this network</html>", Unavailable),
        ("serper", 403, {"message": "Unauthorized.", "statusCode": 403}, Forbidden),
        ("serper", 400, {"message": "Not enough credits", "statusCode": 400}, Forbidden),
    ],
)
def test_a_refusal_is_a_typed_error_with_no_key_in_it(vendor, status, reply, kind, server):
    with pytest.raises(kind) as raised:
        search(vendor, server.reply(status, reply))
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("limit", "left", "wait"), [("1, 15000", "0, 9", 1), ("1, 15000", "1, 0", 999), ("1, 0", "0, 0", 1)]
)
def test_braves_wait_is_that_of_the_limit_that_is_spent(server, limit, left, wait):
    headers = {"X-RateLimit-Limit": limit, "X-RateLimit-Remaining": left, "X-RateLimit-Reset": "1, 999"}
    with pytest.raises(RateLimited) as raised:
        search("brave", server.reply(429, headers=headers))
    assert raised.value.retry_after == wait


def test_the_key_follows_no_redirect(server, other_server):
    with pytest.raises(ToolError):
        search("serper", server.reply(307, headers={"Location": other_server.url}))
    assert other_server.requests == []


def test_a_long_question_is_cut_to_what_the_vendors_accept(server):
    search("tavily", server.reply(200, REPLIES["tavily"]), "word " * 200)
    assert server.requests[0].body["query"].split() == ["word"] * 50


def test_it_is_off_without_a_key_and_is_only_a_fallback(monkeypatch, server):
    monkeypatch.delenv("BRAVE_API_KEY", raising=False)
    with pytest.raises(UsageError, match="set BRAVE_API_KEY"):
        web_search_tool("brave", url=server.url)
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    card = web_search_tool("brave", url=server.url).card
    assert (card.fallback, card.effect) == (True, "read")
    assert KEY not in card.model_dump_json()
