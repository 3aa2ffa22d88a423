"""OpenTelemetry spans, written from a run's trace once it has ended or paused."""

import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from opentelemetry import context, propagate
from opentelemetry.trace import Span, StatusCode, TracerProvider, get_tracer, set_span_in_context

from cragline.runtime.trace import Trace
from cragline.telemetry import conventions, measures
from cragline.telemetry.conventions import Described

if TYPE_CHECKING:
    from cragline.agent import Agent


class Spans:
    """An observer: `agent.observers.append(Spans())`. A run's span is a child of the one in which it was asked.

    Questions, prompts, answers, tools' arguments and documents' names are left out, unless `content` is true.
    """

    def __init__(self, provider: TracerProvider | None = None, *, content: bool = False) -> None:
        self._tracer, self._content = get_tracer("cragline", tracer_provider=provider), content

    def __call__(self, trace: Trace) -> None:
        """Write the spans of a run that has ended or paused."""
        since = measures.resumed_at(trace)
        stages = list(measures.stages(trace, since=since))
        first, last = (stages[0].start, stages[-1].end) if stages else (0.0, 0.0)
        # A journal's times are active seconds, which leave out the wait for a person. They are counted back from now.
        origin = time.time_ns() - int(last * 1e9)

        def add(described: Described, start: float, end: float, parent: Span | None = None) -> Span:
            span = self._tracer.start_span(
                described.name,
                set_span_in_context(parent) if parent else None,
                described.kind,
                described.recorded(with_content=self._content),
                start_time=origin + int(start * 1e9),
            )
            if described.error:
                span.set_status(StatusCode.ERROR)
            span.end(origin + int(end * 1e9))
            return span

        run = add(conventions.of_run(trace, measures.work(trace, since=since)), first, last)
        for visit, start, end in stages:
            stage = add(Described(visit.node, {"cragline.next": visit.to}), start, end, run)
            for call in visit.calls:
                add(conventions.of_call(call), call.started, call.at, stage)


@contextmanager
def exporting(agent: "Agent") -> Iterator[None]:
    """Send the agent's spans over OTLP/HTTP, if the standard variables name a collector. The end flushes them."""
    if not (os.getenv("OTEL_EXPORTER_OTLP_ENDPOINT") or os.getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk import resources, trace
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    named = resources.Resource({"service.name": "cragline"}).merge(resources.OTELResourceDetector().detect())
    provider = trace.TracerProvider(resource=resources.Resource.create(named.attributes))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    capture = os.getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower()
    agent.observers.append(spans := Spans(provider, content=capture in ("true", "span_only", "span_and_event")))
    try:
        yield
    finally:
        agent.observers.remove(spans)
        provider.shutdown()


class TraceParent:
    """ASGI middleware that carries on the trace in a request's `traceparent` header."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        """Handle a request inside the trace that its headers name."""
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope.get("headers", ())}
        token = context.attach(propagate.extract(headers, context.get_current()))
        try:
            await self._app(scope, receive, send)
        finally:
            context.detach(token)
