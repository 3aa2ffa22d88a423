"""Metrics and spans, from real runs."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise

import pytest
from fastapi.testclient import TestClient
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from cragline import Agent, Document, Knowledge, Settings
from cragline.core.chat import Price
from cragline.core.errors import ModelError
from cragline.knowledge.index.follower import Follower
from cragline.runtime.intercepting import intercepting
from cragline.serve import application
from cragline.telemetry import Metrics, Spans, exporting
from cragline.testing import ScriptedModel
from cragline.tools import OutcomeUnknown
from tests import judges
from tests.bank import ADA, REFUNDED, Bank, after, decide, in_turn, refunder, refunds

LEAVE = "How many weeks of parental leave do I get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay [1]."
PRICE = Price(input=2, output=10)


def total(metrics, name, **labels):
    samples = (sample for family in metrics.registry.collect() for sample in family.samples)
    return sum(one.value for one in samples if one.name == f"cragline_{name}" and labels.items() <= one.labels.items())


@pytest.fixture
def otel():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter.get_finished_spans


def test_metrics_count_what_the_answers_say(knowledge):
    metrics = Metrics(knowledge)
    model = ScriptedModel({"generate": TRUE.replace("16", "40"), "repair": TRUE, "*": "{}"})
    agent = Agent(knowledge, model, price=PRICE, settings=Settings(cache={"enabled": True}), observers=[metrics])
    canary = agent.with_settings(Settings(variant="canary", cuts=["Fewer passages were searched."]))

    written, cached = agent.ask(LEAVE, request_id="once"), agent.ask(LEAVE)
    agent.ask(LEAVE, request_id="once")
    refused = canary.ask("Who won the 1998 World Cup?")
    metrics.shed("overloaded")

    assert cached.cached
    assert total(metrics, "runs_total", variant="default", status="answered") == 2
    assert total(metrics, "refusals_total") == total(metrics, "refusals_total", variant="canary", reason=refused.reason)
    assert total(metrics, "refusals_total") == total(metrics, "stepped_down_total", variant="canary") == 1
    assert [total(metrics, "claims_total", verdict=verdict) for verdict in ("supported", "unsupported")] == [1, 1]
    assert [total(metrics, "cache_total", result=result) for result in ("hit", "miss")] == [1, 1]
    assert total(metrics, "cost_usd_total", variant="default") == pytest.approx(written.usage.cost_usd)
    assert total(metrics, "tokens_total", variant="default", type="input") == written.usage.input_tokens > 0
    assert total(metrics, "stage_seconds_count", variant="default", stage="generate") == 1
    assert total(metrics, "stage_seconds_sum") == pytest.approx(total(metrics, "run_seconds_sum"))
    assert b'cragline_shed_total{reason="overloaded"} 1.0' in metrics.exposition()[0]


@pytest.mark.parametrize(
    ("judge", "result"),
    [
        (judges.honest({"16 weeks": "16 weeks of parental leave"}), "trusted"),
        (judges.agreeable, "canary"),
        ("Looks fine to me.", "nonsense"),
        (ModelError("No.", code="model_auth"), "failed"),
    ],
)
def test_metrics_count_whether_the_judge_was_believed(handbook, judge, result):
    metrics, model = Metrics(), ScriptedModel({"generate": "You get 16 weeks of parental leave [1].", "verify": judge})

    Agent(handbook, model, observers=[metrics]).ask(LEAVE)

    assert total(metrics, "verifying_calls_total") == total(metrics, "verifying_calls_total", result=result) == 1
    assert total(metrics, "searches_total") == 1


def test_a_run_that_pauses_twice_on_other_workers_is_counted_once(handbook, otel):
    provider, spans = otel
    metrics, bank = Metrics(), Bank()

    def worker():
        model, observers = in_turn(refunds("A17"), refunds("A18"), REFUNDED), [metrics, Spans(provider)]
        return Agent(handbook, model, tools=[bank.refund()], price=PRICE, observers=observers)

    first = worker().ask("Refund orders A17 and A18", principal=ADA)
    assert (total(metrics, "runs_total"), total(metrics, "cost_usd_total")) == (0, first.usage.cost_usd)
    second = decide(worker(), first, ADA)
    last = decide(worker(), second, ADA)
    decide(worker(), second, ADA)

    assert (total(metrics, "runs_total"), total(metrics, "pauses_total"), len(bank.paid)) == (1, 2, 2)
    assert total(metrics, "cost_usd_total") == pytest.approx(last.usage.cost_usd)
    assert total(metrics, "stage_seconds_count", stage="approval") == 1
    names = [span.name for span in spans()]
    assert [names.count(name) for name in ("invoke_agent cragline", "execute_tool refund", "route")] == [3, 2, 1]
    assert names.count("chat") == last.usage.model_calls


def test_what_a_run_spent_counts_when_its_caller_hangs_up_and_not_again_when_it_is_carried_on(knowledge):
    metrics = Metrics()
    agent = Agent(knowledge, ScriptedModel(TRUE), price=PRICE, observers=[metrics])

    async def hang_up():
        async def in_the_chat_call(place, call, onward, attempt):
            if call.kind == "chat":
                asking.cancel()
                await asyncio.Event().wait()
            return await onward(attempt)

        with intercepting(in_the_chat_call):
            asking = asyncio.create_task(agent.aask(LEAVE, request_id="r"))
        await asyncio.wait([asking])

    asyncio.run(hang_up())
    abandoned = total(metrics, "cost_usd_total", model="ScriptedModel")
    answer = agent.ask(LEAVE, request_id="r")

    assert 0 < abandoned < total(metrics, "cost_usd_total") == pytest.approx(answer.usage.cost_usd)


def test_an_unknown_outcome_shows_until_it_is_settled(knowledge, otel):
    provider, spans = otel
    metrics, bank = Metrics(knowledge), Bank(after(OutcomeUnknown("No reply for ada@example.com.")))
    agent = Agent(knowledge, refunder(), tools=[bank.refund(approval=False)], observers=[metrics, Spans(provider)])

    agent.ask("Refund order A17")

    assert (total(metrics, "unknown_outcomes_total"), total(Metrics(knowledge), "unsettled_writes")) == (1, 1)
    [sent] = [span for span in spans() if span.name == "execute_tool refund"]
    assert (sent.status.status_code, sent.attributes["error.type"]) == (StatusCode.ERROR, "outcome_unknown")
    assert not any(secret in span.to_json() for span in spans() for secret in ("ada@", "Refund order", "order_id"))


def test_a_stale_index_shows_and_so_does_a_store_that_is_down(knowledge, monkeypatch):
    metrics = Metrics(knowledge)
    agent = Agent(knowledge, ScriptedModel(TRUE), observers=[metrics])
    knowledge.warm()
    updated = total(metrics, "documents_updated_timestamp_seconds")
    with Knowledge(knowledge.database.folder) as elsewhere:
        elsewhere.upsert([Document(id="new", text="Lockers are free.")])

    assert total(metrics, "index_lag_changes") == 1
    assert total(metrics, "documents_updated_timestamp_seconds") > updated > 0
    with monkeypatch.context() as patch:
        patch.setattr(Follower, "catch_up", lambda _: None)
        agent.ask(LEAVE)
    agent.ask(LEAVE)
    assert [total(metrics, "searches_total", index=index) for index in ("stale", "current")] == [1, 1]
    assert (total(metrics, "index_lag_changes"), total(metrics, "store_up")) == (0, 1)
    monkeypatch.setattr(knowledge.database, "is_up", lambda: False)
    assert (total(metrics, "store_up"), total(metrics, "runs_total")) == (0, 2)


def test_labels_are_bounded():
    metrics = Metrics()
    for n in range(80):
        metrics.shed(f"reason {n}")

    assert (total(metrics, "shed_total", reason="other"), total(metrics, "shed_total")) == (30, 80)


@pytest.mark.parametrize("content", [False, True])
def test_spans_are_children_of_the_callers_and_hold_text_only_when_asked(handbook, otel, content):
    provider, spans = otel
    agent = Agent(handbook, ScriptedModel(TRUE), observers=[Spans(provider, content=content)])

    with provider.get_tracer("app").start_as_current_span("POST /chat"):
        answer = agent.ask(LEAVE, thread_id=f"thread-{content}")

    named = {span.name: span for span in spans()}
    lineage = [named[name] for name in ("POST /chat", "invoke_agent cragline", "generate", "chat")]
    for parent, child in pairwise(lineage):
        assert child.parent.span_id == parent.context.span_id
        assert parent.start_time <= child.start_time < child.end_time <= parent.end_time
    run, chat = lineage[1].attributes, lineage[3].attributes
    assert (run["cragline.run_id"], run["gen_ai.conversation.id"]) == (answer.run_id, f"thread-{content}")
    assert (named["chat"].kind, chat["gen_ai.response.finish_reasons"]) == (SpanKind.CLIENT, ("stop",))
    assert chat["gen_ai.usage.input_tokens"] == answer.usage.input_tokens
    assert named["retrieval"].attributes["gen_ai.operation.name"] == "retrieval"
    assert any("leave" in span.to_json() for span in spans()) == content
    if content:
        said = {"role": "assistant", "parts": [{"type": "text", "content": TRUE}], "finish_reason": "stop"}
        assert json.loads(chat["gen_ai.output.messages"]) == [said]


def test_a_server_sends_its_spans_to_the_collector_in_the_callers_trace(handbook, monkeypatch):
    received, trace_id = [], "4bf92f3577b34da6a3ce929d0e0e4736"

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.extend(ExportTraceServiceRequest.FromString(body).resource_spans)
            self.send_response(200)
            self.end_headers()

    agent = Agent(handbook)
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.handle_request, daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"http://127.0.0.1:{collector.server_port}/v1/traces")
        with exporting(agent), TestClient(application(agent), "http://localhost", client=("127.0.0.1", 1)) as client:
            headers = {"traceparent": f"00-{trace_id}-00f067aa0ba902b7-01"}
            client.post("/v1/ask", json={"question": "Hello"}, headers=headers).raise_for_status()

    [batch] = received
    assert {one.key: one.value.string_value for one in batch.resource.attributes}["service.name"] == "cragline"
    spans = {span.name: span.trace_id.hex() for span in batch.scope_spans[0].spans}
    assert spans == {"invoke_agent cragline": trace_id, "route": trace_id}
