"""Going on with a run that was paused, or whose worker died, whatever has changed since.

While the graph asks for just what the journal holds, it is run again from the start and makes no call twice. When it
cannot, as after an upgrade, the steps before are not needed: the journal says which tools the model called, what they
returned and which call waits, and the run goes on from there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from cragline.core.answer import Pending
from cragline.core.budget import Spend
from cragline.core.chat import ChatReply, ToolCall
from cragline.core.record import salvaged
from cragline.core.tools import Arguments, ToolResult
from cragline.graph.nodes.act import succeeded
from cragline.graph.nodes.route import with_history
from cragline.graph.runner import Execution
from cragline.graph.settings import Settings
from cragline.graph.tool_loop import planned, with_opening_messages
from cragline.graph.turn import Ending, Move, Turn
from cragline.graph.wiring import NodeTable
from cragline.policies.effects import call_id
from cragline.policies.fencing import escape
from cragline.runtime.balance import Balance
from cragline.runtime.call import Call
from cragline.runtime.entries import RESUME, Called, Decided, Entry, Opening, Place, is_of_this_release, release
from cragline.runtime.gate import Diverged, Gate, Outside, Step
from cragline.runtime.run import Run
from cragline.runtime.tool_calls import Cleared
from cragline.runtime.trace import Trace


def settings_of(opening: Opening) -> Settings:
    """The settings that a run began with. One of another release keeps its choices and limits, on today's defaults."""
    limits = {name: opening.settings[name] for name in ("budget", "daily")}
    return salvaged(Settings, opening.settings if is_of_this_release(opening) else opening.chosen | limits)[0]


class Takeover(Execution):
    """An execution of a run that another has begun."""

    def __init__(
        self,
        run: Run,
        settings: Settings,
        outside: Outside,
        table: NodeTable,
        observers: Sequence[Callable[[Trace], object]],
    ) -> None:
        super().__init__(run, settings, self._unless_decided, table, observers)
        self._outside = outside
        self._decided = {(one.node, one.visit): one.to for one in run.journal.entries if isinstance(one, Decided)}
        self._has_left_the_journal = False

    async def visit(self, name: str) -> str:
        if self._has_left_the_journal or not self.run.readable:
            return await super().visit(name)
        is_expected = (name, self._visits[name] + 1) in self._decided or len(self.decisions) >= len(self._decided)
        if self._may_retrace and (is_expected or self._showing.statements):
            step = self._step(name)
            move = await self._move(self._table.work_of(name), step)
            has_diverged = move.turn.ending is not None and move.turn.ending.reason == "diverged"
            is_as_recorded = not has_diverged and self._decided.get((name, step.visit), move.to) == move.to
            if is_as_recorded or self._showing.statements:  # what has been shown cannot be taken back
                return self._decide(step, move)
        return await self._go_on()

    @property
    def _may_retrace(self) -> bool:
        is_unchanged = is_of_this_release(self.run.opening) and self.run.former_models is None
        return is_unchanged and (RESUME, 1) not in self._decided

    async def _unless_decided(self, gate: Gate, place: Place, call: Call[Any]) -> Called:
        """A visit that has been decided made all of its calls, so one more is a change of the code."""
        if (place.node, place.visit) in self._decided and gate.journal.find(place) is None:
            raise Diverged(place, call, None)
        return await self._outside(gate, place, call)

    async def _go_on(self) -> str:
        """Leave the recorded steps as they are, with what they cost, and number the next ones after them."""
        self._has_left_the_journal, journal = True, self.run.journal
        for entry in journal.entries:
            where = entry if isinstance(entry, Decided) else entry.place
            self._visits[where.node] = max(self._visits[where.node], where.visit)
        self.path = [entry.node for entry in journal.entries if isinstance(entry, Decided)]
        self.gate.balance, self.gate.seconds = Balance(self.turn.settings.budget), journal.seconds
        self.gate.balance.spent = journal.spent + Spend(iterations=self.path.count("retrieve"))
        self.turn = self._first_turn(self.turn.settings)
        step = self._step(RESUME)
        return self._decide(step, await self._move(self._restored, step))

    async def _restored(self, turn: Turn, step: Step) -> Move:
        models = {job: card.model_dump(mode="json") for job, card in turn.opening.setup.chat_models.items()}
        notes: dict[str, Any] = {"version": release(), "models": models}
        if not (rounds := _rounds(self.run.journal.entries)):
            return turn.go(self._table.first, "it has called no tool, and starts again", **notes)
        if turn.model is None:
            return turn.end(Ending("failed", "diverged"), "the agent no longer has a chat model")
        turn = with_opening_messages(await with_history(turn, step), step)
        for one in rounds:
            turn = _taken_in(turn, one)
        to = "approval" if turn.acting.pending else "act"
        return turn.go(self._table.entry(to), "it goes on from its tool calls", **notes)


@dataclass
class _Use:
    """A call that the model asked for, and what the journal says of it."""

    call: ToolCall
    #: In their canonical form, once they were found valid.
    arguments: Arguments | None = None
    #: The approval that the run has paused for.
    pending: Pending | None = None
    result: ToolResult | None = None
    error: str = "Not made."
    #: Whether it is still to be made.
    is_open: bool = False


@dataclass
class _Round:
    """One reply of the model that chooses tools."""

    reply: ChatReply
    model: str
    uses: list[_Use]


def _rounds(entries: Sequence[Entry]) -> list[_Round]:
    """Read from the kinds of call and their results alone, which every release has stored in the same form."""
    rounds: list[_Round] = []
    calls = [entry for entry in entries if isinstance(entry, Called)]
    paused_for = {record.request["id"] for record in calls if record.kind == "approval"}
    has_moved_on = False
    for record in calls:
        if record.kind == "chat" and record.request["purpose"] == "act" and isinstance(record.result, dict):
            reply = salvaged(ChatReply, record.result)[0]
            if reply.finish == "malformed":
                continue
            has_moved_on = not reply.tool_calls
            if reply.tool_calls:
                rounds.append(_Round(reply, str(record.request["model"]), [_Use(call) for call in reply.tool_calls]))
        elif rounds and record.kind in ("clearance", "tool"):
            _note(record, rounds[-1].uses, paused_for)
    if rounds and not has_moved_on:
        _mark_open(rounds[-1].uses)
    return rounds


def _note(record: Called, uses: Sequence[_Use], paused_for: set[Any]) -> None:
    """Add a record to the first call that it can be of. A repeated call was not made a second time."""
    result: Any = record.result
    for use in uses:
        arguments = use.call.arguments if record.kind == "clearance" else use.arguments
        if (use.call.name, arguments) != (record.request["tool"], record.request["arguments"]):
            continue
        if record.failure:
            use.error = f"Error ({record.failure.code}): {record.failure.message}"
        elif record.kind == "tool":
            use.result = salvaged(ToolResult, result)[0]
        else:
            cleared = salvaged(Cleared, result)[0]
            use.arguments = cleared.arguments
            if cleared.pending and cleared.pending.id in paused_for:
                use.pending = cleared.pending
        return


def _mark_open(uses: Sequence[_Use]) -> None:
    """Calls are made in order, so all from the last that waits, or after the last that has a result, are open.

    A write among them may have been sent. It has the same key as before, so the ledger knows.
    """
    first = max((at + (use.result is not None) for at, use in enumerate(uses) if use.result or use.pending), default=0)
    for use in uses[first:]:
        use.is_open = True


def _taken_in(turn: Turn, made: _Round) -> Turn:
    """The turn after one round of the act loop."""
    names = {card.name for card in turn.opening.setup.chat_models.values()}
    # One model's reasoning means nothing to another.
    turn = planned(turn, made.reply if made.model in names else made.reply.replace(state=None))
    cards = {card.name: card for card in turn.opening.setup.tools}
    for use in made.uses:
        if use.is_open:
            return turn.with_acting(pending=use.pending)
        if use.result is None or use.arguments is None:
            turn = turn.but(acting=turn.acting.answered(escape(use.error)))
        else:
            turn = turn.with_acting(made=turn.acting.made | {call_id(use.call.name, use.arguments)})
            turn = succeeded(turn, cards[use.call.name], use.arguments, use.result)
    return turn
