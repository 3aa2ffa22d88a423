import json
import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from langchain_core import exceptions

from cragline.models.chat import ChatModel
from cragline.testing import ScriptedModel
from tests.models.chat.calls import ANSWER, SCHEMA, complete, failure
from tests.vendors import KEY, Provider, Refuse, Say

SPECS = {"openai:gpt-4o-mini": "/v1", "anthropic:claude-haiku-4-5": "", "ollama:llama3.2": ""}


@pytest.mark.parametrize(
    ("status", "code", "retryable"),
    [
        (400, "model_error", False),
        (401, "model_auth", False),
        (402, "model_quota", False),
        (403, "model_auth", False),
        (404, "model_not_found", False),
        (429, "model_rate_limited", True),
        (500, "model_unavailable", True),
        (529, "model_unavailable", True),
    ],
)
def test_a_refusal_has_a_code_and_costs_nothing(api, status, code, retryable):
    with Provider(Refuse(status, "Not today.")) as provider:
        error = failure(provider.model(api))
    assert (error.code, error.retryable, error.billable) == (code, retryable, False)
    assert str(error).endswith("(Not today).")
    assert len(provider.exchanges) == 1


@pytest.mark.parametrize("spec", SPECS)
def test_a_model_made_from_a_spec_is_tried_once(spec):
    with Provider(Refuse(503), ANSWER) as provider:
        chat = ChatModel(spec, base_url=provider.url + SPECS[spec])
        assert failure(chat).retryable
        assert len(provider.exchanges) == 1
        assert complete(chat).text == ANSWER


def test_a_gateway_that_timed_out_may_have_been_billed(api):
    with Provider(Refuse(504, body="<html>" + "Gateway Time-out\n" * 500)) as provider:
        error = failure(provider.model(api))
    assert (error.code, error.billable) == ("model_unavailable", True)
    assert len(str(error)) < 500 and "\n" not in str(error)


@pytest.mark.parametrize("spec", SPECS)
def test_a_server_that_is_down_is_named_and_costs_nothing(spec):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        error = failure(ChatModel(spec, base_url=url))
    assert (error.code, error.retryable, error.billable) == ("model_unavailable", True, False)
    assert str(error).startswith(f"{spec} at {url} is not answering")


@pytest.mark.parametrize(
    ("api", "refusal"),
    [
        ("completions", Refuse(429, "You exceeded your current quota.", "insufficient_quota")),
        ("responses", Refuse(429, "You exceeded your current quota.", "insufficient_quota")),
        ("anthropic", Refuse(400, "Your credit balance is too low to access the Anthropic API.")),
    ],
)
def test_an_exhausted_quota_is_not_retried(api, refusal):
    with Provider(refusal) as provider:
        error = failure(provider.model(api))
    assert (error.code, error.retryable) == ("model_quota", False)


LLAMA_CPP = {"message": "the request exceeds the available context size", "type": "exceed_context_size_error"}
VLLM = {"object": "error", "message": "This model's maximum context length is 4096 tokens.", "code": 400}
OVERFLOWS = {
    "OpenAI": ("completions", Refuse(400, "Please reduce the length of the messages.", "context_length_exceeded")),
    "Responses": ("responses", Refuse(400, "Your input exceeds the context window of this model.")),
    "Anthropic": ("anthropic", Refuse(400, "prompt is too long: 210000 tokens > 200000 maximum")),
    "llama.cpp": ("completions", Refuse(400, body={"error": LLAMA_CPP})),
    "older llama.cpp": ("completions", Refuse(500, body={"error": LLAMA_CPP})),
    "vLLM": ("completions", Refuse(400, body=VLLM)),
    "Ollama": ("ollama", Refuse(400, "the input length exceeds the context length")),
}


@pytest.mark.parametrize(("api", "refusal"), OVERFLOWS.values(), ids=OVERFLOWS)
def test_an_overflowing_context_is_recognised(api, refusal):
    with Provider(refusal) as provider:
        error = failure(provider.model(api))
    assert (error.code, error.retryable, error.billable) == ("context_overflow", False, False)


def test_retry_after_is_read_from_every_vendor(api):
    with Provider(Refuse(429, headers={"Retry-After": "7"})) as provider:
        assert failure(provider.model(api)).retry_after == 7


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "1", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "-3"}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "inf"}, None),
        ({}, None),
    ],
)
def test_retry_after_is_a_usable_wait_or_none(headers, seconds):
    with Provider(Refuse(429, headers=headers)) as provider:
        assert failure(provider.model("completions")).retry_after == seconds


def test_retry_after_may_be_a_date():
    tomorrow = format_datetime(datetime.now(UTC) + timedelta(days=1), usegmt=True)
    with Provider(Refuse(503, headers={"retry-after": tomorrow})) as provider:
        assert failure(provider.model("anthropic")).retry_after == pytest.approx(86_400, rel=0.01)


@pytest.mark.parametrize(("api", "variable"), [("completions", "OPENAI_API_KEY"), ("anthropic", "ANTHROPIC_API_KEY")])
def test_a_wrong_key_is_named_but_never_shown(api, variable):
    with Provider(Refuse(401, f"Incorrect API key provided: {KEY}, or sk-proj-ab12****yz89.")) as provider:
        message = str(failure(provider.model(api)))
    assert f"refused the API key; check that {variable} is right" in message
    assert message.endswith("(Incorrect API key provided: ***, or ***).")


@pytest.mark.parametrize("spec", SPECS)
def test_the_password_in_a_url_is_sent_but_never_shown(spec):
    def echo(exchange):
        return Refuse(500, f"Cannot reach {url} with {exchange.headers['authorization']} or open sesame")

    with Provider(echo) as provider:
        url = provider.url.replace("//", "//ann:open%20sesame@") + SPECS[spec]
        chat = ChatModel(spec, base_url=url)
        shown = str(failure(chat)) + chat.card.model_dump_json()
    assert provider.exchanges[0].headers["authorization"] == "Basic YW5uOm9wZW4gc2VzYW1l"
    assert "sesame" not in shown and "YW5u" not in shown


@pytest.mark.parametrize(
    ("parameter", "complaint"),
    [
        ("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        ("response_format", "This response_format type is unavailable now"),
        ("stream_options", "Unrecognized request argument supplied: stream_options"),
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
    ],
)
def test_a_parameter_that_the_server_refuses_is_left_out_of_the_next_attempt(parameter, complaint):
    def picky(exchange):
        return Refuse(400, complaint) if parameter in exchange.body else '```json\n{"route": "faq"}\n```'

    with Provider(picky) as provider:
        chat = ChatModel("openai:house-model", base_url=f"{provider.url}/v1")
        error = failure(chat, reply_schema=SCHEMA)
        assert (error.retryable, error.retry_after, error.billable) == (True, 0, False)
        assert complete(chat, reply_schema=SCHEMA).data == {"route": "faq"}
    assert list(provider.exchanges[1].caps.values()) == [64]


def test_a_complaint_that_outlives_its_parameter_is_final():
    with Provider(Refuse(400, "temperature is wrong")) as provider:
        chat = ChatModel("openai:house-model", base_url=f"{provider.url}/v1")
        assert [failure(chat).retryable, failure(chat).retryable] == [True, False]


def test_a_cap_that_is_too_large_keeps_the_name_that_the_server_obeys():
    with Provider(Refuse(400, "max_tokens must be at most 32"), ANSWER) as provider:
        chat = ChatModel("openai:house-model", base_url=f"{provider.url}/v1")
        assert not failure(chat).retryable
        complete(chat, cap=32)
    assert provider.exchanges[1].caps == {"max_tokens": 32}


@pytest.mark.parametrize(
    ("raised", "code", "billable"),
    [
        (exceptions.ModelRateLimitError("slow down"), "model_rate_limited", False),
        (exceptions.ModelAuthenticationError("who?"), "model_auth", False),
        (exceptions.ContextOverflowError("too much"), "context_overflow", False),
        (ConnectionRefusedError(), "model_unavailable", False),
        (TimeoutError(), "model_unavailable", True),
        (KeyError("choices"), "model_error", True),
    ],
)
def test_any_other_providers_errors_are_translated_and_kept_as_the_cause(raised, code, billable):
    error = failure(ScriptedModel(raised))
    assert (error.code, error.billable, error.__cause__) == (code, billable, raised)


def openrouter_error(code, **metadata):
    return {"error": {"code": code, "message": "Provider returned error", "metadata": metadata}}


@pytest.mark.parametrize(
    ("status", "code"),
    [(429, "model_rate_limited"), (502, "model_unavailable"), (402, "model_quota"), (400, "model_error")],
)
def test_an_error_after_the_status_200_has_the_status_that_its_body_gives(status, code):
    body = openrouter_error(status, raw='{"error": {"message": "Not today."}}')
    event = body | {"choices": [{"index": 0, "delta": {"content": ""}, "finish_reason": "error"}]}
    with Provider(Say(fault="error", error=event), Refuse(200, body=body)) as provider:
        errors = [failure(provider.model("completions")) for _ in ("in a stream", "in place of one")]
    assert [(error.code, str(error).endswith("(Not today).")) for error in errors] == [(code, True)] * 2


@pytest.mark.parametrize("reason", ["error", "insufficient_system_resource"])
def test_a_reply_that_only_says_it_failed_is_an_outage(reason):
    with Provider(Say(ending={"finish_reason": reason})) as provider:
        error = failure(provider.model("completions"))
    assert (error.code, error.retryable) == ("model_unavailable", True)


@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(403, body=openrouter_error(403, reasons=["violence"], flagged_input="...", provider_name="Meta")),
        Refuse(403, body=openrouter_error(403, error_type="content_policy_violation")),
        Refuse(403, body={"error": {"code": 403, "message": "Request blocked: prompt injection patterns detected"}}),
        Refuse(400, "The response was filtered due to the prompt.", "content_filter"),
    ],
    ids=["OpenRouter's moderation", "OpenRouter's type", "OpenRouter's guardrail", "Azure"],
)
def test_a_prompt_that_is_filtered_is_not_blamed_on_the_key(refusal):
    with Provider(refusal) as provider:
        error = failure(provider.model("completions"))
    assert (error.code, error.retryable, error.billable) == ("content_filtered", False, False)


@pytest.mark.parametrize(
    ("status", "limit", "code"),
    [
        (402, "openrouter_in_flight_budget", "model_rate_limited"),
        (402, "openrouter_credits", "model_quota"),
        (403, "openrouter_key_limit", "model_quota"),
        (403, "openrouter_workspace_budget", "model_quota"),
    ],
)
def test_openrouter_says_which_limit_was_reached_and_only_one_passes(status, limit, code):
    refusal = Refuse(status, headers={"Retry-After": "5"}, body=openrouter_error(status, limit_source=limit))
    with Provider(refusal) as provider:
        error = failure(provider.model("completions"))
    assert (error.code, error.retryable, error.retry_after) == (code, code == "model_rate_limited", 5)


@pytest.mark.parametrize(("period", "code"), [("Minute", "model_rate_limited"), ("Day", "model_quota")])
def test_gemini_says_in_the_body_how_long_to_wait_and_which_quota_ran_out(period, code):
    details = [
        {"@type": "google.rpc.QuotaFailure", "violations": [{"quotaId": f"GenerateRequestsPer{period}PerProject"}]},
        {"@type": "google.rpc.RetryInfo", "retryDelay": "34.5s"},
    ]
    body = {"error": {"code": 429, "message": "You exceeded your current quota.", "details": details}}
    with Provider(Refuse(429, body=[body]), Refuse(429, body=openrouter_error(429, raw=json.dumps(body)))) as provider:
        errors = [failure(provider.model("completions")) for _ in ("directly", "through OpenRouter")]
    assert [(error.code, error.retry_after) for error in errors] == [(code, 34.5)] * 2
    assert all(str(error).endswith("(You exceeded your current quota).") for error in errors)


@pytest.mark.parametrize(
    ("name", "status", "code"),
    [
        ("ThrottlingException", 429, "model_rate_limited"),
        ("ServiceQuotaExceededException", 400, "model_rate_limited"),
        ("InternalServerException", 500, "model_unavailable"),
        ("ModelErrorException", 424, "model_unavailable"),
        ("throttlingException", None, "model_rate_limited"),
        ("modelStreamErrorException", None, "model_unavailable"),
        ("AccessDeniedException", 403, "model_auth"),
        ("ValidationException", 400, "model_error"),
    ],
)
def test_bedrocks_errors_are_read_as_botocore_raises_them(name, status, code):
    raised = Exception(f"An error occurred ({name}) when calling the ConverseStream operation: Not today.")
    raised.response = {"Error": {"Code": name}, **({"ResponseMetadata": {"HTTPStatusCode": status}} if status else {})}
    assert failure(ScriptedModel(raised)).code == code


@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(400, "System role not supported"),
        Refuse(500, "Conversation roles must alternate user/assistant/user/assistant/..."),
        Refuse(400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
        Refuse(400, "Developer instruction is not enabled for models/gemma-3-27b-it"),
    ],
    ids=lambda refusal: refusal.message[:12],
)
def test_a_template_with_no_system_role_gets_those_words_from_the_user(refusal):
    with Provider(lambda exchange: refusal if "system\n" in exchange.prompt else ANSWER) as provider:
        chat = ChatModel(provider.model("completions"))
        error = failure(chat)
        assert (error.code, error.retryable, error.retry_after) == ("model_error", True, 0)
        assert complete(chat).text == ANSWER
    assert provider.exchanges[1].body["messages"] == [
        {"role": "user", "content": "Be brief.\n\nHow long do refunds take?"}
    ]


@pytest.mark.parametrize(
    ("api", "parameter", "asked"),
    [
        ("completions", "reasoning_effort", {"reasoning_effort": "none"}),
        ("responses", "reasoning.effort", {"reasoning_effort": "none"}),
        ("responses", "reasoning.effort", {"reasoning": {"effort": "none"}}),
    ],
)
def test_a_model_that_refuses_an_effort_gets_the_least_that_it_takes_and_room_for_it(api, parameter, asked):
    message = "Unsupported value: 'none' is not supported with this model. Supported values are: 'high' and 'medium'."
    with Provider(Refuse(400, body={"error": {"message": message, "param": parameter}}), ANSWER) as provider:
        chat = ChatModel(provider.model(api, model="gpt-5.2-house", **asked))
        assert not chat.card.reasons and failure(chat).retryable
        complete(chat)
    sent = provider.exchanges[1].body
    assert (sent.get("reasoning_effort") or sent["reasoning"]["effort"], chat.card.reasons) == ("medium", True)


def test_an_error_in_on_text_is_the_callers_own(api):
    with Provider(ANSWER) as provider, pytest.raises(ZeroDivisionError):
        complete(provider.model(api), lambda _: 1 / 0)
