"""Between LangGraph's state and an execution: the ends of the graph, and the wrapper around each node."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.config import get_config, get_stream_writer
from langgraph.runtime import get_runtime
from langgraph.types import Command

from cragline.core.answer import Answer
from cragline.core.errors import UsageError
from cragline.core.events import Checked, Event
from cragline.core.loop import background_loop, run_sync
from cragline.graph.execution import Execution
from cragline.graph.interrupts import Interrupts, can_interrupt
from cragline.graph.question import Question
from cragline.graph.state import AnswerData, State
from cragline.graph.turn import Node

#: A caller may stop reading the graph's stream between two nodes, and never say so. The run is then given up.
ABANDONED_AFTER_SECONDS = 60.0

Update = Command[str]


@dataclass
class _Held:
    execution: Execution
    #: When the last node ended, or None while one is running.
    idle_since: float | None


class Bridge:
    def __init__(
        self, start: Callable[[Question], Awaitable[Execution | Answer]], interrupts: Interrupts | None = None
    ) -> None:
        self._start, self._interrupts = start, interrupts
        self._held: dict[str, _Held] = {}

    def begin(self, first: str) -> Runnable[State, Update]:
        async def begin(state: State) -> Update:
            started = _context("execution") or await self._enter(_question(state))
            if isinstance(started, Answer):
                _emitter()(Checked(text=started.text, citations=started.citations))
                return await self._reply(state, started)
            handle = uuid.uuid4().hex
            self._held[handle] = _Held(started, time.monotonic())
            asyncio.run_coroutine_threadsafe(self._watch(handle), background_loop())
            return Command(update={"execution": handle}, goto=first)

        return _Node("begin", begin)

    def node(self, name: str, node: Node) -> Runnable[State, Update]:
        async def visit(state: State) -> Update:
            held = self._find(state)
            try:
                return Command(goto=await held.execution.visit(name, node))
            except BaseException:
                self._held.pop(state["execution"], None)
                await held.execution.run.close()
                raise
            finally:
                held.idle_since = time.monotonic()

        return _Node(name, visit)

    def finish(self) -> Runnable[State, Update]:
        async def finish(state: State) -> Update:
            held = self._find(state)
            del self._held[state["execution"]]
            try:
                return await self._reply(state, await held.execution.finish())
            finally:
                await held.execution.run.close()

        return _Node("finish", finish)

    async def _enter(self, question: Question) -> Execution | Answer:
        if self._interrupts is None or not can_interrupt():
            return await self._start(question)
        return await self._interrupts.enter(question, question.principal if _context("principal") else None)

    async def _reply(self, state: State, answer: Answer) -> Update:
        # `ask` returns its answer even when it is called from a node of another graph.
        if answer.pending and self._interrupts and can_interrupt() and not _context("execution"):
            raise await self._interrupts.pause(answer)
        return _reply(state, answer)

    def _find(self, state: State) -> _Held:
        if (held := self._held.get(state["execution"])) is None:
            raise UsageError(
                f"The graph's stream was not read for {ABANDONED_AFTER_SECONDS:g} s, so its run was given up."
            )
        held.idle_since, held.execution.emit = None, _emitter()
        return held

    async def _watch(self, handle: str) -> None:
        while held := self._held.get(handle):
            idle = held.idle_since is not None and time.monotonic() - held.idle_since > ABANDONED_AFTER_SECONDS
            if idle or held.execution.run.closed:
                self._held.pop(handle, None)
                return await held.execution.run.close()
            await asyncio.sleep(ABANDONED_AFTER_SECONDS / 60)
        return None


class _Node(Runnable[State, Update]):
    """An async node that also runs under `invoke`. A `RunnableLambda` would take longer than most nodes do."""

    def __init__(self, name: str, work: Callable[[State], Coroutine[Any, Any, Update]]) -> None:
        self.name, self._work = name, work

    def invoke(self, input: State, config: RunnableConfig | None = None, **_: Any) -> Update:
        return run_sync(self._work(input))

    async def ainvoke(self, input: State, config: RunnableConfig | None = None, **_: Any) -> Update:
        return await self._work(input)


def _question(state: State) -> Question:
    messages = _messages(state)
    if not messages or messages[-1].type != "human":
        raise UsageError('The graph needs a question; pass {"messages": [...]} with the user\'s message last.')
    thread_id = _context("thread_id") or get_config().get("configurable", {}).get("thread_id")
    return Question.of(
        messages[-1].text,
        principal=_context("principal"),
        request_id=_context("request_id"),
        thread_id=thread_id,
        where=_context("where"),
        history=messages[:-1] or None,
    )


def _reply(state: State, answer: Answer) -> Update:
    reply = AIMessage(answer.text, id=f"cragline-{answer.run_id}-{answer.status}")
    # A parent graph appends what its node returns, so handing the earlier messages back could double them.
    earlier = [] if _has_parent() else _messages(state)
    return Command(update={"messages": [*earlier, reply], "answer": AnswerData(answer.model_dump(mode="json"))})


def _messages(state: State) -> list[BaseMessage]:
    given = state.get("messages") or []
    return convert_to_messages(given if isinstance(given, list) else [given])


def _has_parent() -> bool:
    return "|" in get_config().get("configurable", {}).get("checkpoint_ns", "")


def _context(name: str) -> Any:
    """A parent graph hands down its own context, which may be any object."""
    context = get_runtime().context
    return context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)


def _emitter() -> Callable[[Event], None]:
    write = get_stream_writer()
    return lambda event: write(event.model_dump(mode="json"))
