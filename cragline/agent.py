"""`Agent`, which answers questions and manages the runs that it has started."""

import asyncio
import copy
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable, Mapping, Sequence
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from pydantic import TypeAdapter

from cragline.core.answer import Answer, Pending
from cragline.core.budget import Budget
from cragline.core.chat import Price
from cragline.core.errors import CraglineError, UsageError
from cragline.core.events import Done, Event, answer_of
from cragline.core.log import logger
from cragline.core.loop import iterate_sync, run_sync
from cragline.core.principal import Principal
from cragline.graph.bridge import Graph, Start, build
from cragline.graph.extensions import Extension, Technique
from cragline.graph.hooks import admitted
from cragline.graph.interrupts import Interrupts
from cragline.graph.opening import opening_of
from cragline.graph.parts import calibrated, chat_models, check_enough, local_models, toolbox
from cragline.graph.question import Question
from cragline.graph.runner import Execution
from cragline.graph.settings import Settings
from cragline.graph.takeover import Takeover, settings_of
from cragline.graph.wiring import NodeTable
from cragline.knowledge import Knowledge
from cragline.knowledge.retriever import Retriever
from cragline.models.chat import ChatModel
from cragline.models.local import Models
from cragline.policies.effects import may_see
from cragline.runtime import resuming, reviews
from cragline.runtime import run as runs
from cragline.runtime.call import World
from cragline.runtime.credentials import masking
from cragline.runtime.entries import Opening
from cragline.runtime.hooks import Hooks, hook_names
from cragline.runtime.live import Live
from cragline.runtime.reviews import Review
from cragline.runtime.trace import Trace, stored_trace
from cragline.storage import feedback
from cragline.storage.database import DEFAULT_STORE, Database
from cragline.storage.ledger import Ledger
from cragline.storage.runs import Runs
from cragline.tools.breaker import Breaker

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_EVENTS: TypeAdapter[Event] = TypeAdapter(Event)


class Asking(TypedDict, total=False):
    """The options that `ask` and `stream` take with a question."""

    #: Who asks. With none, the default tenant with no roles.
    principal: Principal | None
    #: Names a conversation of this principal's. Its earlier turns are the history.
    thread_id: str | None
    #: Asking again with the same id returns the same run, and finishes it if its worker died.
    request_id: str | None
    #: LangChain messages or `{"role", "content"}` dicts, in place of the stored conversation.
    history: Sequence[Any] | None
    #: A filter on documents' metadata.
    where: Mapping[str, Any] | None


class Agent:
    """Answers questions from `knowledge` with checked citations, or says why it cannot.

    Threads and tasks may share one agent.

    Example:
        knowledge = Knowledge()
        knowledge.ingest("handbook")
        agent = Agent(knowledge, "openai:gpt-4o-mini")
        print(agent.ask("How long do refunds take?").text)
    """

    def __init__(
        self,
        knowledge: Knowledge | Retriever | None = None,
        model: "str | BaseChatModel | ChatModel | None" = None,
        *,
        instructions: str | None = None,
        tools: Iterable[Any] = (),
        hand_off: Any = None,
        budget: Budget | None = None,
        judge: "str | BaseChatModel | ChatModel | None" = None,
        strong_model: "str | BaseChatModel | ChatModel | None" = None,
        fallback_model: "str | BaseChatModel | ChatModel | None" = None,
        base_url: str | None = None,
        price: Price | None = None,
        settings: Settings = Settings(),
        store: str | Path = DEFAULT_STORE,
        extensions: Iterable[Extension | Technique] = (),
        hooks: Hooks = Hooks(),
        observers: Iterable[Callable[[Trace], object]] = (),
    ) -> None:
        """
        Args:
            model: Writes the answers. With none, the sources' own sentences are quoted.
            tools: Made by `tool`. A plain function or a LangChain tool counts as a write that needs approval.
            hand_off: Passes a conversation to a person. It takes any of `reason`, `transcript` and `evidence`.
            judge: Makes the verifying call, in place of `model`.
            strong_model: Writes the answers to hard questions, and to those that `model` fails at.
            fallback_model: Is asked when another is down.
            base_url, price: Those of `model`: its server, and US dollars for a million tokens.
            settings: Thresholds, prompts and wording. `instructions` and `budget` replace its fields of those names.
            store: Where runs are kept when there is no `knowledge`.
            extensions: Techniques from `cragline.techniques`, and nodes and policies of your own.
            hooks: Your own checks on text, from `cragline.extending`.
            observers: Each is given the trace of every run that ends or pauses here. It must not block.
        """
        if not isinstance(knowledge, Knowledge | Retriever | None):
            raise UsageError(
                f"`knowledge` is a {type(knowledge).__name__}; make it with cragline.Knowledge(...), "
                "or wrap your own search in cragline.Retriever(...)."
            )
        _check_kinds(budget=(budget, Budget), price=(price, Price), settings=(settings, Settings))
        if not isinstance(hooks, Hooks):
            raise UsageError(f"`hooks` is a {type(hooks).__name__}; make it with cragline.extending.Hooks(...).")
        given = {"instructions": instructions, "budget": budget}
        self.settings = settings.replace(**{name: value for name, value in given.items() if value is not None})
        if knowledge:
            self.settings = self.settings.replace(grading=calibrated(settings.grading, knowledge))
        #: None with a retriever of your own, whose documents are not ours to manage.
        self.knowledge = knowledge if isinstance(knowledge, Knowledge) else None
        chat = chat_models(self.settings, model, judge, base_url, price, strong=strong_model, fallback=fallback_model)
        self._world = World(
            runs=Runs(knowledge.database if knowledge else Database(store)),
            models=knowledge.models if knowledge else Models(),
            knowledge=knowledge,
            chat=chat,
            breaker=Breaker(time.monotonic, failures=settings.retry.outages, cooldown=settings.retry.cooldown),
            tools=toolbox(tools or (), hand_off, chat["model"].card if model is not None else None),
            hooks=hooks,
        )
        self._table = NodeTable(extensions)
        self.ledger: Ledger = Ledger(self._world.database)
        self.observers = list(observers)
        #: The compiled LangGraph graph, to run alone or as a node of another.
        self.graph = self._build()

    def with_settings(self, settings: Settings) -> Self:
        """Return an agent with other settings, and the same store, calibration, models, tools and observers."""
        _check_kinds(settings=(settings, Settings))
        check_enough(self._world.chat, settings)
        grading = settings.grading.calibrated(self.settings.grading.calibration, local_models(self._world.models))
        other = copy.copy(self)
        other.settings, other.graph = settings.replace(grading=grading), other._build()
        return other

    def ask(self, question: str, **asking: Unpack[Asking]) -> Answer:
        """Answer a question, or say why it cannot be answered.

        A run that abstains, fails, reaches its budget or waits for approval still returns an `Answer`, whose `status`
        and `reason` say so. `Asking` describes the options.

        Example:
            answer = agent.ask("How long do refunds take?", principal=Principal(id="ada"), thread_id="chat-1")
            if answer.status == "answered":
                print(answer.text, [citation.title for citation in answer.citations])

        Raises:
            UsageError: The question or an option is not valid.
            Refused: The tenant has reached its daily cap, or the store is unavailable. Ask again later.
        """
        return run_sync(self.aask(question, **asking))

    async def aask(self, question: str, **asking: Unpack[Asking]) -> Answer:
        """The async form of `ask`."""
        return await answer_of(self.astream(question, **asking))

    def stream(self, question: str, **asking: Unpack[Asking]) -> Generator[Event]:
        """Answer a question as events: progress, each sentence once it is checked, and last the whole answer.

        Closing the generator stops the run's spending.

        Example:
            for event in agent.stream("How long do refunds take?"):
                if event.type == "sentence":
                    print(event.text, end="")
        """
        return iterate_sync(self.astream(question, **asking))

    async def astream(self, question: str, **asking: Unpack[Asking]) -> AsyncGenerator[Event]:
        """The async form of `stream`."""
        async with aclosing(self._events(partial(self._start, Question.of(question, **asking)))) as events:
            async for event in events:
                yield event

    def resume(
        self,
        run_id: str,
        *,
        approval_id: str,
        approve: bool,
        principal: Principal | None = None,
        reason: str | None = None,
    ) -> Answer:
        """Give or refuse the approval that a run waits for, and return the run's answer.

        The asker is told the `reason` for a refusal. Only the first decision counts, and `answer.rulings` says whose it
        was. Other runs that wait for the same approval are finished too.

        Example:
            if answer.status == "needs_approval":
                answer = agent.resume(answer.run_id, approval_id=answer.pending.id, approve=True, principal=manager)
        """
        deciding = self.aresume(run_id, approval_id=approval_id, approve=approve, principal=principal, reason=reason)
        return run_sync(deciding)

    async def aresume(
        self,
        run_id: str,
        *,
        approval_id: str,
        approve: bool,
        principal: Principal | None = None,
        reason: str | None = None,
    ) -> Answer:
        """The async form of `resume`."""
        if not isinstance(approve, bool):
            raise UsageError(f"`approve` is True or False, not {approve!r}.")
        world, who = self._world, Principal.model_validate(principal or {})
        try:
            await resuming.decide(world, run_id, approval_id, approve=approve, principal=who, reason=reason)
        except resuming.CannotGoOn as obstacle:
            if obstacle.code is None:
                raise
            return await asyncio.to_thread(self._not_now, run_id, approval_id, obstacle)
        sharing = await asyncio.to_thread(world.approvals.sharing, approval_id, run_id)
        await self._finish_each(sharing[: sharing.index(run_id)], who)
        answer = await self._answer(await resuming.rejoin(world, run_id, who))
        await self._finish_each(sharing[sharing.index(run_id) + 1 :], who)
        rulings = answer.rulings or await asyncio.to_thread(world.approvals.rulings, run_id)  # 0.1's answers have none
        return await asyncio.to_thread(self._shown_to, who, answer.replace(rulings=rulings))

    def approvals(self, principal: Principal | None = None) -> list[Pending]:
        """List the approvals that are waiting.

        With a `principal`, list only their own, and those whose rule names one of their roles.
        """
        waiting = self._world.approvals.waiting(principal.tenant if principal else None)
        if principal is None:
            return waiting
        return [self._world.with_readable_policy(one, [principal]) for one in waiting if may_see(principal, one)]

    def review(self, approval_id: str, *, principal: Principal | None = None) -> Review:
        """Return an approval with its conversation, its policy and the asker's similar calls.

        With a `principal`, only for someone who may decide it, and without what they may not read.
        """
        return run_sync(self.areview(approval_id, principal=principal))

    async def areview(self, approval_id: str, *, principal: Principal | None = None) -> Review:
        """The async form of `review`."""
        return await reviews.review_for(self._world, approval_id, principal)

    def decided(self, principal: Principal | None = None, *, limit: int = 50) -> list[Review]:
        """List the approvals that `principal`, or anyone, has given or refused, the latest first."""
        return reviews.decided(self._world, principal, limit=limit)

    def recover(self) -> list[Answer]:
        """Finish the runs whose workers died or whose approvals expired, and return their answers.

        Call it at start-up and on a timer.
        """
        return run_sync(self.arecover())

    async def arecover(self) -> list[Answer]:
        """The async form of `recover`."""
        async with aclosing(resuming.orphans(self._world, self._can_finish)) as orphans:
            finishing = [asyncio.create_task(self._finish(run)) async for run in orphans]
        return [answer for answer in await asyncio.gather(*finishing) if answer]

    def trace(self, run_id: str, *, principal: Principal | None = None) -> Trace:
        """Return a run's trace: its question, calls, decisions and answer.

        A `principal` must be the run's asker or approver, and be allowed to read all that the trace holds.
        """
        trace = stored_trace(self._world.runs, run_id)
        if principal and not resuming.may_read_trace(self._world, trace, principal):
            raise UsageError(f"Run {run_id} is not open to {principal.id}.")
        return trace

    def feedback(
        self, run_id: str, *, helpful: bool | None, comment: str = "", principal: Principal | None = None
    ) -> None:
        """Record what a run's asker thought of its answer, replacing their earlier feedback."""
        asker = Principal.model_validate(principal or {})
        feedback.give(self._world.database, run_id, asker, helpful=helpful, comment=comment)

    def warm(self) -> None:
        """Load the index and every local model now, so that the first question does not wait for them."""
        self._world.models.warm()
        if self._world.knowledge:
            self._world.knowledge.warm()

    def _build(self) -> Graph:
        interrupts = Interrupts(self._world, self._execution) if self._world.tools else None
        return build(self._table, [tool.card for tool in self._world.tools.values()], self._start, interrupts)

    def _can_finish(self, opening: Opening) -> bool:
        """Return whether a run in a shared store is this agent's.

        It must have the same extensions and hooks, and the run's tools or, if it had none, the run's chat models.
        """
        own = self._table.names, self._table.techniques, hook_names(self._world.hooks)
        if (opening.setup.extensions, opening.setup.techniques, opening.setup.hooks) != own:
            return False
        if opening.setup.tools:
            return all(card.name in self._world.tools for card in opening.setup.tools)
        names = {job: model.card.name for job, model in self._world.chat.items()}
        began_with = {job: card.name for job, card in opening.setup.chat_models.items()}
        return began_with.get("model") == names.get("model") and began_with.keys() <= names.keys()

    def _not_now(self, run_id: str, approval_id: str, obstacle: resuming.CannotGoOn) -> Answer:
        """Return the reply to an approval that could not be recorded. It is not stored: the run is still paused."""
        answer = runs.withheld(run_id).replace(effects=self._world.effects(run_id), cuts=(str(obstacle),))
        if obstacle.code in (None, answer.reason):
            return self._with_effects(answer)
        tool = next(pending.tool for pending in self._world.approvals.of_run(run_id) if pending.id == approval_id)
        return answer.replace(reason=obstacle.code, text=self.settings.wording.tool_failure(str(obstacle.code), tool))

    async def _finish_each(self, run_ids: Sequence[str], decider: Principal) -> None:
        """Finish the other runs that share a decision. Those of another agent are left to its `recover`."""
        for run_id in run_ids:
            stored = await asyncio.to_thread(self._world.runs.get, run_id)
            if stored and stored.opening and not runs.is_newer(stored) and self._can_finish(runs.opening_of(stored)):
                with suppress(CraglineError):  # it stays unfinished, for `recover`
                    if isinstance(run := await resuming.rejoin(self._world, run_id, decider), runs.Run):
                        await self._finish(run)

    async def _finish(self, run: runs.Run) -> Answer | None:
        try:
            return await self._answer(run)
        except CraglineError:  # one run must not cost the others their answers
            logger(run_id=run.opening.run_id).exception("not_recovered")
            return None

    async def _start(self, question: Question) -> Execution | Answer:
        opening = opening_of(await admitted(question, self._world.hooks), self._world, self.settings, self._table)
        return self._execution(await runs.begin(self._world, opening))

    def _execution(self, run: runs.Run | Answer) -> Execution | Answer:
        if isinstance(run, Answer):
            return self._with_effects(run)
        settings = settings_of(run.opening)
        live = Live(self._world, run.opening, settings.budget, settings.retry, run.clock, self.observers)
        outside = masking(live) if settings.mask_credentials else live
        if run.is_taken_over:
            return Takeover(run, settings, outside, self._table, self.observers)
        return Execution(run, settings, outside, self._table, self.observers)

    def _shown_to(self, reader: Principal, answer: Answer) -> Answer:
        return self._with_effects(runs.shown_to(reader, answer, self._world))

    def _with_effects(self, answer: Answer) -> Answer:
        """Add the outcomes of its writes to a withheld answer, which would otherwise read as if they had failed."""
        if answer.text != runs.withheld(answer.run_id).text:
            return answer
        told = self.settings.wording.effects(answer.effects, [tool.card for tool in self._world.tools.values()])
        return answer.replace(text="\n".join([*told, answer.text]))

    async def _answer(self, run: runs.Run | Answer) -> Answer:
        """Carry on a run that this worker has just taken."""

        async def take_up() -> Execution | Answer:
            return self._execution(run)

        try:
            return await answer_of(self._events(take_up))
        finally:
            if isinstance(run, runs.Run):
                await run.close()

    async def _events(self, start: Callable[[], Awaitable[Execution | Answer]]) -> AsyncGenerator[Event]:
        """Run the graph. Its `begin` node calls `start`, as it does for a caller of `graph.invoke`."""
        entry = Start(start)
        context: Any = {"entry": entry}
        try:
            parts: Any = self.graph.astream({"messages": []}, context=context, stream_mode=["custom", "values"])
            async with aclosing(parts):
                async for mode, part in parts:
                    if mode == "custom":
                        yield _EVENTS.validate_python(part)
                    elif "answer" in part:
                        yield Done(answer=part["answer"])
        finally:
            if isinstance(entry.started, Execution):
                await entry.started.run.close()


class Internals:
    """Gives the server, evaluations and replays the parts of an agent that are not in its public API."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        #: Its store, models, tools and hooks.
        self.world = agent._world
        #: Its nodes and extensions.
        self.table = agent._table

    def shown_to(self, reader: Principal, answer: Answer) -> Answer:
        """Return a stored answer as `reader` may see it now."""
        return self._agent._shown_to(reader, answer)

    def agent_with(self, world: World, table: NodeTable | None = None) -> Agent:
        """Return a copy of the agent that has these parts in place of its own."""
        other = copy.copy(self._agent)
        other._world, other.ledger = world, Ledger(world.database)
        if table is not None:
            other._table = table
            other.graph = other._build()
        return other


def _check_kinds(**given: tuple[object, type]) -> None:
    for name, (value, kind) in given.items():
        if value is not None and not isinstance(value, kind):
            raise UsageError(f"`{name}` is a {type(value).__name__}; make it with cragline.{kind.__name__}(...).")
