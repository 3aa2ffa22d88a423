"""The graph as LangGraph runs it: its two ends, and each node as a step of an execution."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.config import get_config, get_stream_writer
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command, Overwrite

from cragline.core.answer import Answer
from cragline.core.errors import UsageError
from cragline.core.events import Checked, Event
from cragline.core.loop import background_loop, run_sync
from cragline.core.tools import ToolCard
from cragline.graph.interrupts import Interrupts, can_interrupt
from cragline.graph.question import Question
from cragline.graph.runner import Execution
from cragline.graph.state import AnswerData, Context, Input, Output, State, progress
from cragline.graph.turn import FINISH
from cragline.graph.wiring import Table

#: A caller may stop reading the graph's stream between two nodes, and never say so. The run is then given up.
ABANDONED_AFTER_SECONDS = 60.0

#: The budget ends a run. LangGraph's own limit, which is 25 inside a Runnable chain, must never come first.
RECURSION_LIMIT = 100_000

Update = Command[str]
Graph = CompiledStateGraph[State, Context, Input, Output]


@dataclass
class _Held:
    execution: Execution
    #: When the last node ended, or None while one is running.
    idle_since: float | None


@dataclass
class Start:
    """The one way into the graph: how to start a run, or to take one up again."""

    start: Callable[[], Awaitable[Execution | Answer]]
    #: What came of it, so that a caller who hangs up can give the run up.
    started: Execution | Answer | None = None


def build(bridge: "Bridge", table: Table, tools: Collection[ToolCard]) -> Graph:
    """Compile the table's nodes as a LangGraph graph."""
    picture = table.picture(tools)
    graph = StateGraph(State, Context, input_schema=Input, output_schema=Output)
    graph.add_node("begin", bridge.begin(table.first), destinations=(table.first, END))
    graph.add_edge(START, "begin")
    for name, exits in picture.items():
        graph.add_node(name, bridge.node(name, picture), destinations=tuple(exits))
    graph.add_node(FINISH, bridge.finish())
    graph.add_edge(FINISH, END)
    # No checkpointer, not even a parent's: the journal is the truth, and a resumed run starts again from `begin`.
    return graph.compile(checkpointer=False, name="cragline").with_config(recursion_limit=RECURSION_LIMIT)


class Bridge:
    """Makes LangGraph's nodes, and holds the executions that they work on."""

    def __init__(
        self, start: Callable[[Question], Awaitable[Execution | Answer]], interrupts: Interrupts | None = None
    ) -> None:
        self._start, self._interrupts = start, interrupts
        self._held: dict[str, _Held] = {}

    def begin(self, first: str) -> Runnable[State, Update]:
        async def begin(state: State) -> Update:
            entry: Start = _context("entry") or Start(partial(self._enter, _question(state)))
            started = entry.started = await entry.start()
            if isinstance(started, Answer):
                _emitter()(Checked(text=started.text, citations=started.citations))
                return await self._reply(started)
            handle = uuid.uuid4().hex
            self._held[handle] = _Held(started, time.monotonic())
            asyncio.run_coroutine_threadsafe(self._watch(handle), background_loop())
            return Command(update={"execution": handle}, goto=first)

        return _Node("begin", begin)

    def node(self, name: str, drawn: Collection[str]) -> Runnable[State, Update]:
        async def visit(state: State) -> Update:
            held = self._find(state)
            try:
                to = await held.execution.visit(name)
                while to not in (*drawn, FINISH):  # the run was begun by an agent with other tools
                    to = await held.execution.visit(to)
                return Command(update=progress(held.execution.turn, held.execution.gate.balance.spent), goto=to)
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
                return await self._reply(await held.execution.finish())
            finally:
                await held.execution.run.close()

        return _Node("finish", finish)

    async def _enter(self, question: Question) -> Execution | Answer:
        if self._interrupts is None or not can_interrupt():
            return await self._start(question)
        return await self._interrupts.enter(question, question.principal if _context("principal") else None)

    async def _reply(self, answer: Answer) -> Update:
        # `ask` returns its answer even when it is called from a node of another graph.
        if answer.pending and self._interrupts and can_interrupt() and not _context("entry"):
            raise await self._interrupts.pause(answer)
        return _reply(answer)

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
    messages = state.get("messages") or []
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


def _reply(answer: Answer) -> Update:
    reply = AIMessage(answer.text, id=f"cragline-{answer.run_id}-{answer.status}")
    # A parent graph appends what its node returns, so handing the earlier messages back could double them.
    messages = Overwrite([reply]) if _has_parent() else [reply]
    return Command(update={"messages": messages, "answer": AnswerData(answer.model_dump(mode="json"))})


def _has_parent() -> bool:
    return "|" in get_config().get("configurable", {}).get("checkpoint_ns", "")


def _context(name: str) -> Any:
    """A parent graph hands down its own context, which may be any object."""
    context = get_runtime().context
    return context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)


def _emitter() -> Callable[[Event], None]:
    write = get_stream_writer()
    return lambda event: write(event.model_dump(mode="json"))
