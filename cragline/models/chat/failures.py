"""Every provider's errors, translated in one place."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from langchain_core import exceptions as langchain

from cragline.core.errors import ModelError
from cragline.core.headers import retry_after
from cragline.models.chat.secrets import origin, redact, secrets_of
from cragline.models.chat.vendors.base import NO_STREAM, Vendor

_OVERFLOW = re.compile(
    r"context[_ ]length[_ ]exceeded|maximum context length|context (window|limit)|prompt is too long|input is too long"
    r"|exceed\w* (the )?(available |max(imum)? )?context|exceed_context_size|maximum model length|max_model_len",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"insufficient[_ ](quota|balance|credits)|billing_(hard_limit|error|not_active)|credit balance is too low"
    r"|reached your (specified )?(workspace )?api usage limits|quotaId\W+\w+PerDay",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api[_ ]key[_ ](not valid|invalid)|(invalid|incorrect)[_ ]api[_ ]key", re.IGNORECASE)
#: The codes of Azure, OpenAI and OpenRouter, and what OpenRouter's moderation and guardrails say.
_FILTERED = re.compile(
    r"content_filter['\"]|content_policy_violation|flagged_input|flagged as potentially violating|Request blocked:"
)
#: Google says how long to wait in the body.
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
# An error inside a stream comes with the status 200, or none.
_RATE = re.compile(r"rate[_ ]limit", re.IGNORECASE)
_OUTAGE = re.compile(r"overloaded|server_error|api_error|unavailable|unexpectedly stopped", re.IGNORECASE)

_BY_STATUS = {
    401: "model_auth",
    402: "model_quota",
    403: "model_auth",
    404: "model_not_found",
    408: "model_unavailable",
    409: "model_unavailable",
    413: "context_overflow",
    429: "model_rate_limited",
}
#: The status that each of Bedrock's passing troubles stands for. In a stream it has only a name, and some have a 4xx.
_BEDROCK = {
    "throttling": 429,
    "servicequotaexceeded": 429,
    "internalserver": 500,
    "serviceunavailable": 503,
    "modelnotready": 503,
    "modelerror": 502,
    "modelstreamerror": 502,
    "modeltimeout": 504,
}
_BY_CLASS: dict[type[Exception], str] = {
    langchain.ContextOverflowError: "context_overflow",
    langchain.ModelAuthenticationError: "model_auth",
    langchain.ModelPermissionDeniedError: "model_auth",
    langchain.ModelNotFoundError: "model_not_found",
    langchain.ModelRateLimitError: "model_rate_limited",
    langchain.ModelAPIError: "model_unavailable",
    langchain.ModelConnectionError: "model_unavailable",
    langchain.ModelTimeoutError: "model_unavailable",
    langchain.IncompleteStreamError: "model_unavailable",
    ConnectionError: "model_unavailable",
    TimeoutError: "model_unavailable",
}
# By name, since each SDK brings its own edition of httpx.
_NEVER_SENT = {
    "ConnectError",
    "ConnectTimeout",
    "PoolTimeout",
    "ProxyError",
    "ConnectionRefusedError",
    "EndpointConnectionError",
    "ConnectTimeoutError",
}
_BROKEN_LINE = {"TransportError", "APIConnectionError", "ConnectionError", "HTTPClientError"}

_MESSAGES = {
    "model_auth": "{model} refused the API key; check that {key} is right and may use this model",
    "model_quota": "{model} has used up its quota; add credit to the account, or name another model",
    "model_not_found": "{model} was not found; check the model's name and the base URL",
    "context_overflow": "{model} was sent more than fits its context; give its real window",
    "model_rate_limited": "{model} is limiting the rate of calls; try again later",
    "model_unavailable": "{model} is not answering; check that the server is up, or try again later",
    "content_filtered": "{model} was not asked, because its provider's content filter stopped the prompt",
    "model_error": "{model} failed",
}
_RETRYABLE = {"model_rate_limited", "model_unavailable"}
_LONGEST_DETAIL = 300


def translate(error: Exception, vendor: Vendor, *, options: frozenset[str], started: bool) -> ModelError:
    """`options` are the vendor's as the call began, and `started` says whether the provider had begun to reply."""
    if isinstance(error, ModelError):
        return error
    status = _status(error)
    code = _code(error, status)
    # A chat template that raises an error gives a 500 on some servers.
    is_complaint = code in ("model_error", "model_unavailable") and status in (400, 422, 500)
    adapted = is_complaint and vendor.drop_refused(options, f"{_detail(error):.2000} {_body(error).get('param')}")
    code = "model_error" if adapted else code
    return ModelError(
        _message(code, error, vendor),
        code=code,
        retryable=adapted or code in _RETRYABLE,
        retry_after=0 if adapted else _retry_after(error),
        billable=started or not _turned_away(error, status, code),
    )


def _code(error: Exception, status: int | None) -> str:
    text = _all_said(error)
    if status in (402, 403) and (limit := _metadata(error).get("limit_source")):
        # Credit that is held for calls in flight comes back when they end.
        return "model_rate_limited" if limit == "openrouter_in_flight_budget" else "model_quota"
    if _FILTERED.search(text):
        return "content_filtered"
    if _QUOTA.search(text):
        return "model_quota"
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if _OVERFLOW.search(text):  # llama.cpp has sent it as a 500
        return "context_overflow"
    if _BAD_KEY.search(text):
        return "model_auth"
    if status is not None:
        return "model_unavailable" if status >= 500 else "model_error"
    if _RATE.search(text):
        return "model_rate_limited"
    broke = _OUTAGE.search(text) or NO_STREAM in text or _BROKEN_LINE & _class_names(error)
    by_class = (code for kind, code in _BY_CLASS.items() if isinstance(error, kind))
    return next(by_class, "model_unavailable" if broke else "model_error")


def _status(error: Exception) -> int | None:
    """The HTTP status, or the one that an error inside a stream stands for."""
    text = str(error)
    found: list[object] = [
        _BEDROCK.get(name.lower()) for name in re.findall(r"(?:\(|AWS exception )(\w+)Exception", text)
    ]
    found += [getattr(holder, "status_code", None) for holder in (error, getattr(error, "response", None))]
    found += [_aws(error).get("HTTPStatusCode"), _body(error).get("code")]
    found += map(int, re.findall(r"\(code: (\d{3})\)$", text))  # as langchain-openrouter words it
    return next((status for status in found if isinstance(status, int) and 300 <= status < 600), None)


def _aws(error: BaseException) -> dict[str, Any]:
    response = getattr(error, "response", None)
    return response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}


def _all_said(error: Exception) -> str:
    return f"{error} {getattr(error, 'code', '')} {getattr(error, 'body', '')}"


def _body(error: Exception) -> dict[str, Any]:
    """The provider's error object, from wherever its SDK keeps it."""
    places = (getattr(cause, name, None) for cause in _causes(error) for name in ("body", "details", "error", "args"))
    return next((body for place in places if (body := _unwrapped(place))), {})


def _metadata(error: Exception) -> dict[str, Any]:
    """What OpenRouter adds to its error object."""
    metadata = _body(error).get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def _unwrapped(said: object) -> dict[str, Any]:
    """Gemini puts the object in a list, and some SDKs leave it as text."""
    if isinstance(said, list | tuple) and said:
        said = said[0]
    if isinstance(said, str):
        with suppress(ValueError, RecursionError):
            said = json.loads(said)
    if not isinstance(said, dict):
        return {}
    return _unwrapped(said.get("error")) or said


def _turned_away(error: Exception, status: int | None, code: str) -> bool:
    if status is not None:
        return status not in (504, 524)  # a proxy gave up on a model that may have gone on
    return code not in ("model_unavailable", "model_error") or bool(_NEVER_SENT & _class_names(error))


def _class_names(error: BaseException) -> set[str]:
    return {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):  # a chain may loop
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _retry_after(error: Exception) -> float | None:
    for cause in _causes(error):  # Ollama's error has no response, but the one beneath it does
        response = getattr(cause, "response", cause)
        headers = _aws(cause).get("HTTPHeaders") or getattr(response, "headers", None) or {}
        if (milliseconds := retry_after(headers.get("retry-after-ms", ""))) is not None:
            return milliseconds / 1000
        if (seconds := retry_after(headers.get("retry-after", ""))) is not None:
            return seconds
    delay = _RETRY_DELAY.search(_all_said(error))
    return float(delay[1]) if delay else None


def _message(code: str, error: Exception, vendor: Vendor) -> str:
    where = f" at {origin(vendor.url)}" if vendor.url else ""
    advice = _MESSAGES[code].format(model=vendor.name + where, key=vendor.key_name)
    detail = redact(_detail(error), secrets_of(vendor.model, vendor.url))
    return f"{advice} ({' '.join(detail.split())[:_LONGEST_DETAIL].rstrip('.')})."


def _detail(error: Exception) -> str:
    """The provider's own words, without the JSON around them."""
    body = _body(error)
    passed_on = _metadata(error).get("raw")
    places = [_unwrapped(passed_on).get("message"), passed_on, body.get("message"), body.get("error")]
    places += [getattr(error, "body", None), getattr(error, "error", None)]
    return next((said for said in places if said and isinstance(said, str)), str(error) or type(error).__name__)
