"""One pass of the graph over a run: what happens around every node, what the asker is shown, and the end."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from cragline.core.answer import Answer, Citation, Effect, Usage
from cragline.core.budget import Spend
from cragline.core.errors import Blocked, CallError, CraglineError, OutOfBudget
from cragline.core.events import Checked, Event, Progress
from cragline.core.evidence import Statement
from cragline.core.log import SILENT, logger
from cragline.core.tools import Ruling
from cragline.extractive.hits import without_sequels
from cragline.extractive.related import closest_sections
from cragline.graph import quoting
from cragline.graph.cache import remember
from cragline.graph.chat import DECLINED
from cragline.graph.hooks import hooked, without_hooked_quotes
from cragline.graph.settings import Settings
from cragline.graph.turn import FINISH, Ending, Move, Turn
from cragline.graph.visit import Visit
from cragline.graph.wiring import NodeTable
from cragline.policies.citing import Cited, offered
from cragline.policies.effects import call_id
from cragline.runtime import tool_calls
from cragline.runtime.conversation import is_refusal
from cragline.runtime.entries import Called, Decided, Opening
from cragline.runtime.gate import Diverged, Gate, Outside, Step
from cragline.runtime.run import Run
from cragline.runtime.trace import Trace


class Showing:
    def __init__(self, opening: Opening, step: Step) -> None:
        self._opening, self._step = opening, step
        self.statements: list[Statement] = []
        self.cited = Cited()
        #: The latest event, which has every citation so far.
        self.last = Checked(text="")

    async def passed(self, text: str) -> str:
        """The text as the sentence hook leaves it."""
        return (await hooked(self._step, self._opening, "sentence", [text]))[0]

    async def cleared(self, statements: Sequence[Statement]) -> list[Statement]:
        return [statement.replace(text=await self.passed(statement.text)) for statement in statements]

    async def add(self, cleared: Statement) -> Checked:
        """Add a statement that has passed the hook, and return the event that shows it."""
        self.statements.append(cleared)
        text = self.cited.add(cleared)
        citations = await without_hooked_quotes(self._step, self._opening, self.cited.citations)
        self.last = Checked(text=text, citations=citations)
        return self.last


class Execution:
    """Takes one run from node to node, records each decision, and makes the answer."""

    def __init__(
        self,
        run: Run,
        settings: Settings,
        outside: Outside,
        table: NodeTable,
        observers: Sequence[Callable[[Trace], object]] = (),
    ) -> None:
        self.run, self._table, self._observers = run, table, observers
        self.gate = Gate(settings.budget, run.journal, outside, run.counts)
        self.turn = self._first_turn(settings)
        self.decisions: list[Decided] = []
        self.path: list[str] = []
        self._visits: Counter[str] = Counter()
        #: Where events go. Each node's visit sets it, since LangGraph gives each its own writer.
        self.emit: Callable[[Event], None] = lambda _: None
        #: The ending as the cache keeps it, since the sentence hook may treat the next asker differently.
        self._before_hook: Ending | None = None
        self._showing = Showing(run.opening, Step(self.gate, FINISH, 1))
        self._log = logger(run_id=run.opening.run_id) if run.journal.lease else SILENT

    async def visit(self, name: str) -> str:
        """Run one node, record its decision, and return the name of the next."""
        step = self._step(name)
        return self._decide(step, await self._move(self._table.work_of(name), step))

    def _first_turn(self, settings: Settings) -> Turn:
        return Turn(self.run.opening, settings, self.run.opening.question, cuts=settings.cuts)

    def _step(self, name: str) -> Visit:
        self.emit(Progress(run_id=self.run.opening.run_id, node=name))
        return Visit(self.gate, name, self._visits[name] + 1, self.run.opening, self._release, self._table.policies)

    def _decide(self, step: Step, move: Move) -> str:
        name = step.node
        self.turn, self._visits[name], outcome = move.turn, step.visit, move.turn.outcome
        self.path.append(name)
        if move.turn.ending and move.turn.ending.status == "needs_approval":
            return move.to  # nothing is decided yet: this visit is made again when the run is resumed
        decision = Decided(
            node=name, visit=step.visit, to=move.to, why=outcome.why, notes={**outcome.notes}, at=self.gate.seconds
        )
        self.decisions.append(decision)
        self.run.journal.add(decision)
        self._log.debug("decision", node=name, to=move.to)
        return move.to

    async def finish(self) -> Answer:
        """Make the answer, store it, and show the rest of it."""
        ending, showing = self.turn.ending, self._showing
        assert ending
        # Their quotes meet the sentence hook now, while the journal is still open.
        events = [await showing.add(statement) for statement in ending.statements[len(showing.statements) :]]
        answer = self._answer(ending, await self._effects()).replace(related=await self._related(ending))
        await remember(self.turn, self._before_hook or ending, self.run.journal)
        await self.run.close(answer)
        events.append(Checked(text=answer.text.removeprefix(showing.cited.text), citations=answer.citations))
        for event in (event for event in events if event.text):
            self.emit(event)
        for effect in (effect for effect in answer.effects if effect.outcome == "unknown"):
            self._log.warning("outcome_unknown", tool=effect.tool, key=effect.key)
        self._log.info("finished", status=answer.status, reason=answer.reason, **answer.usage.model_dump())
        self._tell_observers(answer)
        return answer

    async def _related(self, ending: Ending) -> tuple[Citation, ...]:
        """With an "I don't know", the closest sections that it does not cite, and that the sentence hook lets pass."""
        is_partial = ending.status == "answered" and self.turn.extract and self.turn.extract.is_partial
        if not (is_partial or is_refusal(ending.status, ending.reason)):
            return ()
        cited = {part.passage.id for statement in self._showing.statements for part in statement.excerpts}
        passages = [kept.passage for kept in self.turn.evidence] or without_sequels(self.turn.found)
        join = partial(quoting.joined, self.turn, Step(self.gate, FINISH, 1, "related"))
        sections = await closest_sections(self.turn.question, [hit for hit in passages if hit.id not in cited], join)
        related = offered(sections, first=len(cited) + 1)
        passed = await without_hooked_quotes(Step(self.gate, FINISH, 1), self.run.opening, related)
        return tuple(section for section in passed if section.quote)

    def _tell_observers(self, answer: Answer) -> None:
        trace = Trace(self.run.opening, tuple(self.run.journal.entries), answer)
        for observe in self._observers:
            try:
                observe(trace)
            except Exception:  # the answer is stored, and its asker is owed it
                self._log.exception("observer_failed")

    async def _move(self, work: Callable[[Turn, Visit], Awaitable[Move]], step: Visit) -> Move:
        """Whatever goes wrong in a node, the run ends with a reason."""
        if not self.run.readable:
            return self.turn.end(Ending("failed", "sources_withdrawn"), "the asker may no longer read the journal")
        try:
            if refusal := self.run.opening.refusal:
                raise refusal.exception()
            return await self._fit_to_show(await work(self.turn, step))
        except Blocked as error:
            return self.turn.end(Ending("abstained", error.code, notice=str(error) or None), "a hook blocked it")
        except OutOfBudget as error:
            return self.turn.end(Ending("out_of_budget", error.code), str(error))
        except CallError as error:
            if error.code in DECLINED:
                return self.turn.end(Ending("abstained", error.code), str(error))
            self._log.warning("call_failed", node=step.node, code=error.code, cause=str(error))
            return self.turn.end(Ending("failed", error.code), str(error))
        except Diverged as error:
            if self.run.journal.lease is None:
                raise  # a replay reports it
            return self.turn.end(Ending("failed", "diverged"), str(error))
        except Exception as bug:
            from langgraph.errors import GraphBubbleUp  # a replay does without LangGraph

            if isinstance(bug, CraglineError | GraphBubbleUp):
                raise
            self._log.exception("bug", node=step.node)
            return self.turn.end(Ending("failed", "internal_error"), f"{type(bug).__name__}: {bug}")

    async def _fit_to_show(self, move: Move) -> Move:
        if (ending := move.turn.ending) is None or move.to != FINISH:
            return move
        statements = await self._showing.cleared(ending.statements)
        notice = ending.notice and await self._showing.passed(ending.notice)
        self._before_hook = ending
        return Move(move.turn.but(ending=replace(ending, statements=statements, notice=notice)), FINISH)

    async def _effects(self) -> tuple[Effect, ...]:
        """From the ledger, not the turn: a resumed run that stops early may not have reached its earlier writes."""
        if not any(card.effect == "write" for card in self.run.opening.setup.tools):
            return ()
        return await Step(self.gate, FINISH, 1).call(tool_calls.effects(self.run.opening.run_id))

    def _notice(self, ending: Ending, effects: Sequence[Effect]) -> str:
        """The agent's own voice: what was done, which tools failed, and why the run ends as it does."""
        wording, hand_off = self.turn.settings.wording, self.turn.hand_off
        acting, told = self.turn.acting, {call for one in self._showing.statements for call in one.effects}
        own = [effect for effect in effects if hand_off is None or effect.tool != hand_off.name]
        untold = [one for one in own if one.outcome != "succeeded" or call_id(one.tool, one.arguments) not in told]
        is_done = all(effect.outcome == "succeeded" for effect in own)
        is_all = len(untold) == len(own) and not acting.overstated and (ending.status == "answered" or not is_done)
        lines = wording.effects(untold, self.turn.opening.setup.tools, is_all=is_all)
        if not acting.failures_told:
            lines += dict.fromkeys(wording.tool_failure(code, name) for name, code in acting.failures.items())
        if ending.notice is None and ending.status != "answered":
            lines.append(wording.explain(ending.status, ending.reason))
        nothing_done = wording.nothing_done if acting.says_nothing_was_done and not own else None
        return "\n".join(filter(None, (*lines, ending.notice, nothing_done)))

    def _answer(self, ending: Ending, effects: tuple[Effect, ...]) -> Answer:
        cited = self._showing.cited
        return Answer(
            status=ending.status,
            reason=ending.reason,
            text="\n\n".join(filter(None, (cited.text, self._notice(ending, effects)))),
            basis=ending.basis or ("evidence" if cited.citations else None),
            citations=self._showing.last.citations,
            claims=tuple(cited.claims),
            confidence=ending.confidence,
            cached=ending.cached,
            cuts=self.turn.cuts,
            pending=self.turn.acting.pending if ending.status == "needs_approval" else None,
            effects=effects,
            rulings=self._rulings(),
            usage=self._usage(),
            path=tuple(self.path),
            run_id=self.run.opening.run_id,
        )

    def _rulings(self) -> tuple[Ruling, ...]:
        records = (one for one in self.run.journal.entries if isinstance(one, Called) and one.kind == "approval")
        ruled = {one.request["id"]: Ruling.model_validate(one.result) for one in records if one.result}
        return tuple(ruling.replace(approval_id=approval_id) for approval_id, ruling in ruled.items())

    def _usage(self) -> Usage:
        # The journal's total includes what an earlier worker spent on calls that this execution never reached.
        spent = self.run.journal.spent + Spend(iterations=self.gate.balance.spent.iterations)
        paid = (one for one in self.run.journal.entries if isinstance(one, Called) and one.spend.model_calls)
        asked = {one.request["model"] for one in paid if one.kind == "chat"}
        cards = *self.run.opening.setup.chat_models.values(), *(self.run.former_models or ())
        unpriced = any(card.price is None and card.name in asked for card in cards)
        usage = Usage(**spent.model_dump(include=set(Usage.model_fields)), seconds=self.run.journal.seconds)
        return usage.replace(cost_usd=None) if unpriced else usage

    async def _release(self, statements: Sequence[Statement]) -> None:
        for statement in statements[len(self._showing.statements) :]:
            [cleared] = await self._showing.cleared([statement])
            self.emit(await self._showing.add(cleared))
