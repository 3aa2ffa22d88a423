import pytest

from cragline.core.errors import UsageError
from cragline.tools import (
    Forbidden,
    InvalidArguments,
    NotFound,
    OutcomeUnknown,
    RateLimited,
    ToolError,
    Unavailable,
    http_tool,
)
from tests.tools.calling import call

KEY = "sk/live-4471"


def get(server, hosts=None, **options):
    return call(http_tool(hosts or [server.url], **options), url=f"{server.url}/orders/A17")


def post(server, hosts=None, **options):
    api = http_tool(hosts or [server.url], methods=["POST"], **options)
    return call(api, url=f"{server.url}/refunds", body={"amount": 10.0})


def failure(send, *args, **options):
    with pytest.raises(ToolError) as raised:
        send(*args, **options)
    return raised.value


def keyed(server):
    return {server.url: {"Authorization": f"Bearer {KEY}\n", "X-Api-Version": "2026-01-01"}}


def test_it_is_a_read_until_it_may_use_a_method_that_writes(server):
    assert http_tool([server.url]).card.effect == "read"
    assert http_tool([server.url], methods=["get", "delete"]).card.effect == "write"
    with pytest.raises(InvalidArguments, match="method"):
        call(http_tool([server.url]), url=server.url, method="DELETE")


def test_a_json_reply_reads_as_lines(server):
    assert get(server.reply(200, {"id": "A17", "total": 12.5})).text == "id: A17\ntotal: 12.5"


def test_a_page_reads_as_its_text(server):
    page = "<html><script>track()</script><body><p>Caf\xe9 opens at <b>nine</b>.</p></body></html>".encode("latin-1")
    text = get(server.reply(200, page, {"Content-Type": "text/html; charset=latin-1"})).text
    assert text == "Café opens at nine."


def test_a_write_carries_its_key_its_body_and_the_hosts_headers(server):
    assert post(server.reply(201, {"id": "r1"}), keyed(server)).text == "status: HTTP 201 Created\nreply id: r1"
    [sent] = server.requests
    assert (sent.method, sent.body) == ("POST", {"amount": 10})
    assert (sent.headers["idempotency-key"], sent.headers["authorization"]) == ("key-1", f"Bearer {KEY}")


@pytest.mark.parametrize(
    ("status", "on_read", "on_write"),
    [
        (400, InvalidArguments, InvalidArguments),
        (422, InvalidArguments, InvalidArguments),
        (401, Forbidden, Forbidden),
        (403, Forbidden, Forbidden),
        (404, NotFound, NotFound),
        (402, ToolError, ToolError),
        (408, Unavailable, Unavailable),
        (409, ToolError, OutcomeUnknown),
        (429, RateLimited, RateLimited),
        (302, ToolError, OutcomeUnknown),
        (500, Unavailable, OutcomeUnknown),
        (503, Unavailable, OutcomeUnknown),
        (504, Unavailable, OutcomeUnknown),
    ],
)
def test_a_status_becomes_a_typed_error_after_one_attempt(server, status, on_read, on_write):
    assert [type(failure(send, server.reply(status))) for send in (get, post)] == [on_read, on_write]
    assert len(server.requests) == 2


@pytest.mark.parametrize(("header", "wait"), [("7", 7), ("Sun, 06 Nov 1994 08:49:37 GMT", 0), ("soon", None)])
@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_passed_on(server, status, header, wait):
    assert failure(get, server.reply(status, headers={"Retry-After": header})).retry_after == wait


def test_a_write_that_could_not_connect_did_not_happen(refusing_url):
    with pytest.raises(Unavailable):
        call(http_tool([refusing_url], methods=["POST"]), url=refusing_url)


@pytest.mark.parametrize(("send", "kind"), [(get, Unavailable), (post, OutcomeUnknown)])
def test_silence_after_sending_is_unknown_for_a_write(server, send, kind):
    assert type(failure(send, server.hang_up())) is kind
    assert type(failure(send, server.stall(), timeout=1.5)) is kind


def test_a_write_whose_reply_breaks_off_after_its_status_succeeded(server):
    short = {"Content-Length": 999}
    assert post(server.reply(200, "{", short)).text == "status: HTTP 200 OK\nreply: unreadable"
    assert type(failure(get, server.reply(200, "total: 12", short))) is Unavailable


def test_an_accepted_write_does_not_read_as_done(server):
    assert "not yet carried out" in post(server.reply(202)).text


def test_a_reply_of_any_length_is_cut(server):
    result = get(server.reply(200, "word " * 500_000))
    assert (result.truncated, result.text[:9]) == (True, "word word")


@pytest.mark.parametrize("form", ["{other}/x", "http://{here}@{there}/", "http://ann:pw@{here}/", "https://{here}/"])
def test_any_other_origin_is_forbidden_before_approval(server, other_server, form):
    url = form.format(other=other_server.url, here=server.url[7:], there=other_server.url[7:])
    with pytest.raises(Forbidden):
        http_tool([server.url]).validate({"url": url})


@pytest.mark.parametrize("url", ["/orders", "", "http://127.0.0.1:port/", "http://127.0.0.1/\r\nX: 1"])
def test_a_malformed_url_goes_back_to_the_model(server, url):
    with pytest.raises(InvalidArguments):
        http_tool([server.url]).validate({"url": url})


def test_a_redirect_to_a_host_that_is_not_allowed_is_not_followed(server, other_server):
    away = {"Location": other_server.url}
    assert type(failure(get, server.reply(302, headers=away))) is Forbidden
    assert type(failure(post, server.reply(307, headers=away))) is OutcomeUnknown
    assert other_server.requests == []


def test_a_redirect_to_an_allowed_host_takes_no_credentials_along(server, other_server):
    server.reply(302, headers={"Location": other_server.url, "Set-Cookie": "session=1"})
    other_server.reply(200, "Moved here.")
    assert get(server, keyed(server) | {other_server.url: {}}).text == "Moved here."
    assert {"authorization", "cookie", "x-api-version"}.isdisjoint(other_server.requests[0].headers)


def test_a_write_follows_307_with_the_same_key_and_stops_at_303(server):
    server.reply(307, headers={"Location": "/refunds/"}).reply(303, headers={"Location": "/refunds/r1"})
    assert "303 See Other" in post(server).text
    sent = [(r.method, r.path, r.headers["idempotency-key"]) for r in server.requests]
    assert sent == [("POST", "/refunds", "key-1"), ("POST", "/refunds/", "key-1")]


def test_a_write_refused_after_a_redirect_is_unknown(server):
    assert type(failure(post, server.reply(307, headers={"Location": "/thanks"}).reply(405))) is OutcomeUnknown


def test_a_redirect_loop_ends(server):
    for _ in range(9):
        server.reply(302, headers={"Location": "/again"})
    assert (failure(get, server).retryable, len(server.requests)) == (False, 6)


@pytest.mark.parametrize("echo", [KEY, KEY.replace("/", "\\/")])
def test_a_key_that_the_server_echoes_is_hidden(server, echo):
    body, kind = f'{{"key": "{echo}", "day": "2026-01-01"}}', {"Content-Type": "application/json"}
    assert get(server.reply(200, body, kind), keyed(server)).text == "key: [hidden]\nday: 2026-01-01"
    assert "4471" not in str(failure(get, server.reply(401, body, kind), keyed(server)))


@pytest.mark.parametrize(
    "hosts", [[], ["*.example.com"], ["example.com/v1"], ["ftp://example.com"], {"example.com": {"X-Key": f"{KEY}\nx"}}]
)
def test_a_mistake_in_the_hosts_is_found_at_once(hosts):
    with pytest.raises(UsageError) as raised:
        http_tool(hosts)
    assert KEY not in str(raised.value)
