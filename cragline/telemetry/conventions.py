"""A run and its calls in the words of OpenTelemetry's GenAI semantic conventions. What they lack is `cragline.*`."""

import json
from typing import Any, NamedTuple

from opentelemetry.trace import SpanKind

from cragline.core.budget import Spend
from cragline.runtime.entries import Called
from cragline.runtime.trace import Trace
from cragline.telemetry import measures

#: LangChain's names for providers, where the conventions have another.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "amazon_bedrock": "aws.bedrock",
    "google_genai": "gcp.gemini",
    "google_vertexai": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
_FINISHES = {"filtered": "content_filter", "cut": "error"}


class Described(NamedTuple):
    name: str
    attributes: dict[str, Any]
    #: Whatever holds the text of users, documents, models or tools.
    content: dict[str, Any] = {}
    kind: SpanKind = SpanKind.INTERNAL
    error: str | None = None

    def recorded(self, *, with_content: bool) -> dict[str, Any]:
        content = {name: _text(value) for name, value in self.content.items() if value} if with_content else {}
        attributes = {**self.attributes, "error.type": self.error, **content}
        return {name: value for name, value in attributes.items() if value is not None}


def of_run(trace: Trace, work: measures.Work) -> Described:
    assert trace.answer
    opening, answer, outcome = trace.opening, trace.answer, measures.outcome(trace)
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "cragline",
        "gen_ai.conversation.id": opening.thread_id,
        "cragline.run_id": opening.run_id,
        "cragline.tenant": opening.principal.tenant,
        "cragline.variant": measures.variant(opening),
        "cragline.status": answer.status,
        "cragline.reason": answer.reason,
        "cragline.cache": outcome and outcome.cache,
        "cragline.unknown_outcomes": outcome and outcome.unknown_outcomes,
        "cragline.unsupported_claims": work.verdicts.count("unsupported"),
    }
    content = {
        "gen_ai.input.messages": [_message("user", opening.question)],
        "gen_ai.output.messages": [_message("assistant", answer.text) | {"finish_reason": "stop"}],
    }
    error = answer.reason if answer.status == "failed" else None
    return Described("invoke_agent cragline", attributes, content, error=error)


def of_call(call: Called) -> Described:
    kind = "read_document" if call.kind == "search" and not measures.is_search(call) else call.kind
    describe = {"chat": _chat, "search": _retrieval, "tool": _tool}.get(kind)
    described = describe(call.request, call.result or {}, call.spend) if describe else Described(kind, {})
    attributes = described.attributes | {"cragline.retries": len(call.retried) or None}
    # The code alone: a failure's message may quote what was sent.
    return described._replace(attributes=attributes, error=call.failure.code if call.failure else None)


def _chat(request: Any, reply: Any, spend: Spend) -> Described:
    provider, _, model = request["model"].partition(":")
    finish = reply and ("tool_call" if reply["tool_calls"] else _FINISHES.get(reply["finish"], reply["finish"]))
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": model or None,
        "gen_ai.request.max_tokens": request["max_output_tokens"],
        "gen_ai.output.type": "json" if request.get("reply_schema") else None,
        "gen_ai.response.finish_reasons": [finish] if finish else None,
        "gen_ai.usage.input_tokens": spend.input_tokens,
        "gen_ai.usage.output_tokens": spend.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": reply.get("cached_tokens"),
        "cragline.purpose": request["purpose"],
        "cragline.cost_usd": spend.cost_usd or None,
    }
    content = {
        "gen_ai.input.messages": [_message(**message) for message in request["messages"]],
        "gen_ai.output.messages": reply
        and [_message("assistant", reply["text"], reply["tool_calls"]) | {"finish_reason": finish}],
    }
    return Described(f"chat {model}".strip(), attributes, content, SpanKind.CLIENT)


def _retrieval(request: Any, found: Any, _: Spend) -> Described:
    hits = found.get("hits", ())
    attributes = {
        "gen_ai.operation.name": "retrieval",
        "gen_ai.retrieval.top_k": request.get("k"),
        "cragline.hits": len(hits),
    }
    content = {
        "gen_ai.retrieval.query.text": request["query"],
        "gen_ai.retrieval.documents": [{"id": hit["doc_id"], "score": hit["score"]} for hit in hits],
    }
    return Described("retrieval", attributes, content)


def _tool(request: Any, result: Any, _: Spend) -> Described:
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": request["tool"],
        "gen_ai.tool.type": "function",
        "cragline.effect": request.get("effect"),
    }
    content = {"gen_ai.tool.call.arguments": request["arguments"], "gen_ai.tool.call.result": result.get("text")}
    return Described(f"execute_tool {request['tool']}", attributes, content)


def _message(role: str, content: str, tool_calls: Any = (), tool_call_id: str | None = None) -> dict[str, Any]:
    if tool_call_id:
        return {"role": role, "parts": [{"type": "tool_call_response", "id": tool_call_id, "response": content}]}
    calls = [{"type": "tool_call", **{key: call[key] for key in ("id", "name", "arguments")}} for call in tool_calls]
    return {"role": role, "parts": [*([{"type": "text", "content": content}] if content else []), *calls]}


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
