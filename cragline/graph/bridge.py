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
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Overwrite

from cragline.core.answer import Answer
from cragline.core.errors import UsageError
from cragline.core.events import Checked, Event
from cragline.core.loop import background_loop, run_sync
from cragline.core.tools import ToolCard
from cragline.graph import host
from cragline.graph.interrupts import Interrupts, Starter
from cragline.graph.question import Question
from cragline.graph.runner import Execution
from cragline.graph.state import AFRESH, AnswerData, Context, Input, Output, State, progress
from cragline.graph.turn import FINISH
from cragline.graph.wiring import NodeTable

#: A caller may stop reading the graph's stream between two nodes, and never say so. The run is then given up.
ABANDONED_AFTER_SECONDS = 60.0

#: The budget ends a run. LangGraph's own limit, which is 25 inside a Runnable chain, must never come first.
RECURSION_LIMIT = 100_000

Update = Command[str]
Graph = CompiledStateGraph[State, Context, Input, Output]


@dataclass
class _Held:
    execution: Execution
    #: The thread and the node that it goes on at. A client of LangGraph's server can send any state to any node.
    place: tuple[object, str] | None
    #: When the last node ended, or None while one is running.
    idle_since: float | None


@dataclass
class Start:
    """The one way into the graph: how to start a run, or to take one up again."""

    start: Callable[[], Awaitable[Execution | Answer]]
    #: What came of it, so that a caller who hangs up can give the run up.
    started: Execution | Answer | None = None


def build(table: NodeTable, tools: Collection[ToolCard], start: Starter, interrupts: Interrupts | None) -> Graph:
    """Compile the table's nodes as a LangGraph graph."""
    picture, bridge = table.picture(tools), Bridge(table.first, start, interrupts)
    graph = StateGraph(State, Context, input_schema=Input, output_schema=Output)
    graph.add_node("begin", bridge.begin(), destinations=(table.first, END))
    graph.add_edge(START, "begin")
    for name, exits in picture.items():
        graph.add_node(name, bridge.node(name, picture), destinations=tuple(exits))
    graph.add_node(FINISH, bridge.finish())
    graph.add_edge(FINISH, END)
    # No checkpointer, not even a parent's: the journal is the truth, and a resumed run starts again from its first
    # node. LangGraph's server gives its copy of the graph one all the same.
    return graph.compile(checkpointer=False, name="cragline").with_config(recursion_limit=RECURSION_LIMIT)


class Bridge:
    """Makes LangGraph's nodes, and holds the executions that they work on."""

    def __init__(self, first: str, start: Starter, interrupts: Interrupts | None) -> None:
        self._first, self._start, self._interrupts = first, start, interrupts
        self._held: dict[str, _Held] = {}

    def begin(self) -> Runnable[State, Update]:
        return _Node("begin", self._begin)

    def node(self, name: str, drawn: Collection[str]) -> Runnable[State, Update]:
        async def visit(state: State) -> Update:
            if (held := self._take(state, name)) is None:
                return await self._begin(state)
            try:
                to = await held.execution.visit(name)
                while to not in (*drawn, FINISH):  # the run was begun by an agent with other tools
                    to = await held.execution.visit(to)
                held.place = _place(to)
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
            if (held := self._take(state, FINISH)) is None:
                return await self._begin(state)
            del self._held[state["execution"]]
            try:
                return await self._reply(await held.execution.finish())
            finally:
                await held.execution.run.close()

        return _Node("finish", finish)

    async def _begin(self, state: State) -> Update:
        entry = _entry() or Start(partial(self._enter, state))
        started = entry.started = await entry.start()
        earlier = AFRESH if "answer" in state or "spent" in state else {}
        if isinstance(started, Answer):
            _emitter()(Checked(text=started.text, citations=started.citations))
            return await self._reply(started, earlier)
        handle = uuid.uuid4().hex
        self._held[handle] = _Held(started, _place(self._first), time.monotonic())
        asyncio.run_coroutine_threadsafe(self._watch(handle), background_loop())
        return Command(update={**earlier, "execution": handle}, goto=self._first)

    async def _enter(self, state: State) -> Execution | Answer:
        question = _question(state)
        if host.keeps_checkpoints():
            await self._give_up_stopped()
        if self._interrupts is None or not host.can_interrupt():
            return await self._ask(question)
        return await self._interrupts.enter(question, state["messages"][-1].id, self._ask)

    async def _ask(self, question: Question) -> Execution | Answer:
        await host.check_is_own_question()
        return await self._start(question)

    async def _reply(self, answer: Answer, update: Mapping[str, Any] | None = None) -> Update:
        # `ask` returns its answer even when it is called from a node of another graph.
        if answer.pending and self._interrupts and host.can_interrupt() and not _entry():
            raise await self._interrupts.pause(answer)
        reply = AIMessage(answer.text, id=f"cragline-{answer.run_id}-{answer.status}")
        # A parent graph appends what its node returns, so handing the earlier messages back could double them.
        messages = Overwrite([reply]) if host.has_parent() else [reply]
        data = AnswerData(answer.model_dump(mode="json"))
        return Command(update={**(update or {}), "messages": messages, "answer": data})

    def _take(self, state: State, node: str) -> _Held | None:
        """Return the execution that waits for this node, or None if the server has resumed a checkpoint without one."""
        held = self._held.get(state.get("execution", ""))
        if held and held.place == _place(node):
            held.place, held.idle_since, held.execution.emit = None, None, _emitter()
            return held
        if host.keeps_checkpoints():
            return None
        raise UsageError(f"The graph's stream was not read for {ABANDONED_AFTER_SECONDS:g} s, so its run was given up.")

    async def _give_up_stopped(self) -> None:
        """The server runs one call at a time on a thread, so an execution that still waits there was stopped."""
        for handle, held in list(self._held.items()):
            if held.place and held.place[0] == host.configured("thread_id"):
                self._held.pop(handle, None)
                await held.execution.run.close()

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
    return Question.of(
        messages[-1].text,
        principal=host.caller(host.context("principal")),
        request_id=host.context("request_id"),
        thread_id=host.context("thread_id") or host.configured("thread_id"),
        where=host.context("where"),
        history=messages[:-1] or None,
    )


def _entry() -> Start | None:
    entry = host.context("entry")
    return entry if isinstance(entry, Start) else None


def _place(node: str) -> tuple[object, str]:
    return host.configured("thread_id"), node


def _emitter() -> Callable[[Event], None]:
    write = get_stream_writer()
    return lambda event: write(event.model_dump(mode="json"))
