"""Reading a conversation's earlier turns and tool results, as far as the asker may still see them."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from pydantic import Field

from cragline.core.answer import Answer
from cragline.core.chat import Message
from cragline.core.errors import ToolError
from cragline.core.principal import Principal
from cragline.core.record import Record
from cragline.core.tools import Arguments, ToolCard, ToolResult
from cragline.policies.effects import call_id, is_asker
from cragline.runtime.call import Attempt, Call, World
from cragline.runtime.entries import Opening
from cragline.storage.database import retried
from cragline.storage.runs import StoredRun
from cragline.tools import ToolContext

#: Effects and open approvals are remembered from this many turns, however few are read whole.
LONGEST_MEMORY = 200
#: So is the start of each of the asker's messages, unless the application has asked for fewer turns than this.
USUAL_TURNS, OLDER_CHARACTERS = 20, 200

State = Literal["read", "succeeded", "failed", "unknown", "waiting", "refused", "expired", "superseded"]


class Use(Record):
    """A tool call of an earlier turn, and its present state."""

    #: 1 for the turn before this one.
    turns_ago: int
    tool: str
    arguments: Arguments
    state: State
    #: Empty when there was none, or the asker may no longer see it.
    result: str = ""
    #: What the approver said when they refused it.
    reason: str = Field(default="", exclude_if=lambda reason: not reason)


class EarlierTurns(Record):
    """The messages and tool calls of a conversation's earlier turns."""

    messages: tuple[Message, ...] = ()
    sources: tuple[str, ...] = ()
    #: Oldest first.
    uses: tuple[Use, ...] = Field(default=(), exclude_if=lambda uses: not uses)
    #: The places in `messages` of the answers whose writer saw no document.
    from_tools: tuple[int, ...] = Field(default=(), exclude_if=lambda places: not places)
    #: How many of the last answers in a row found nothing to say.
    refusals: int = Field(default=0, exclude_if=lambda count: not count)
    #: How many of the first messages are only the start of what the asker wrote in an older turn.
    older: int = Field(default=0, exclude_if=lambda count: not count)


class _Turn(Record):
    question: str
    answer: Answer
    #: Whether the asker may still see the answer.
    is_open: bool
    uses: tuple[Use, ...]

    def without_results(self) -> "_Turn":
        return self.replace(uses=tuple(use.replace(result="") for use in self.uses if use.state != "read"))


def earlier_turns(opening: Opening, turns: int) -> Call[EarlierTurns]:
    """Read the last `turns` turns before this run, and the writes and approvals of those before them.

    An answer is left out if it quotes a document, or may rest on a tool's result, that is now closed to the asker.
    """

    async def perform(attempt: Attempt) -> EarlierTurns:
        world, asker = attempt.world, opening.principal
        read = await asyncio.to_thread(retried(_read), world, opening, turns)
        closed: set[str] = set()
        for at, turn in enumerate(read):
            closed |= {_id(use) for use in turn.uses if not await _may_reuse(world, asker, turn.answer.run_id, use)}
            is_tainted = await asyncio.to_thread(_is_tainted, world, turn.answer.run_id, asker, closed)
            if is_tainted:
                read[at] = turn.without_results().replace(is_open=False)
        return _conversation(read, turns)

    return Call("history", {"turns": turns}, EarlierTurns, perform, sources=lambda earlier: earlier.sources)


def has_lost_tools(world: World, run_id: str, reader: Principal) -> bool:
    """Whether a run's own asker has lost the role for a tool whose result the run holds."""
    asker, cards = _as_it_began(world, run_id)
    lost = {card.name for card in cards if asker and card.open_to(asker) and not card.open_to(reader)}
    return bool(asker and is_asker(reader, asker) and lost) and _has_seen(world, run_id, lambda use: use.tool in lost)


def has_seen_tools(world: World, run_id: str, tools: set[str]) -> bool:
    """Whether a run holds the result of one of these tools."""
    return bool(tools) and _has_seen(world, run_id, lambda use: use.tool in tools)


async def may_see_tool_results(world: World, run_id: str, reader: Principal) -> bool:
    """Whether `reader` could themselves have had every tool's result that a run holds."""
    uses = await asyncio.to_thread(lambda: {_id(use): use for use in _seen(world, run_id)})
    return all([await _may_reuse(world, reader, run_id, use) for use in uses.values()])


def is_refusal(status: str, reason: str | None) -> bool:
    """Whether a run ended with "I don't know", in whatever words."""
    return status == "abstained" and reason in ("no_hits", "low_confidence", "insufficient_context", "unsupported")


def _read(world: World, opening: Opening, turns: int) -> list[_Turn]:
    most = max(turns, LONGEST_MEMORY) if opening.setup.tools and turns else turns
    stored = world.runs.earlier_turns(opening.run_id, most)

    def read(run: StoredRun, turns_ago: int) -> _Turn:
        answer = Answer.model_validate(run.answer)
        is_open = turns_ago <= turns and world.still_stands(opening.principal, answer)
        uses = tuple(_uses(world, answer, turns_ago))
        return _Turn(question=run.opening["question"], answer=answer, is_open=is_open, uses=uses)

    return [read(run, len(stored) - at) for at, run in enumerate(stored)]


def _conversation(read: Sequence[_Turn], turns: int) -> EarlierTurns:
    first = max(len(read) - turns, 0)
    older = read[:first] if turns >= USUAL_TURNS else ()
    messages = [Message(role="user", content=turn.question[:OLDER_CHARACTERS]) for turn in older]
    sources: set[str] = set()
    from_tools, refusals = [], 0
    for turn in read[first:]:
        messages.append(Message(role="user", content=turn.question))
        refusals = refusals + 1 if is_refusal(turn.answer.status, turn.answer.reason) else 0
        if turn.is_open:
            from_tools += [] if _saw_documents(turn.answer) else [len(messages)]
            messages.append(Message(role="assistant", content=turn.answer.text))
            sources |= turn.answer.documents
    remembered = (*(turn.without_results() for turn in read[:first]), *read[first:])
    return EarlierTurns(
        messages=tuple(messages),
        sources=tuple(sorted(sources)),
        uses=tuple(use for turn in remembered for use in turn.uses),
        from_tools=tuple(from_tools),
        refusals=refusals,
        older=len(older),
    )


def _saw_documents(answer: Answer) -> bool:
    was_written_from_a_search = "retrieve" in answer.path and "generate" in answer.path
    return was_written_from_a_search or any(citation.kind != "tool" for citation in answer.citations)


def _uses(world: World, answer: Answer, turns_ago: int) -> Iterator[Use]:
    effects = world.effects(answer.run_id) if answer.effects else ()  # an operator may have settled one since
    untold = {call_id(effect.tool, effect.arguments): effect for effect in effects}
    for use in _own_uses(world, answer.run_id) if answer.usage.tool_calls else ():
        if use.state == "read" or untold.pop(_id(use), None) is not None:
            yield use.replace(turns_ago=turns_ago)
    for effect in untold.values():
        yield Use(turns_ago=turns_ago, tool=effect.tool, arguments=effect.arguments, state=effect.outcome)
    for pending in world.approvals.of_run(answer.run_id) if "approval" in answer.path else ():
        ruling = world.approvals.ruling(pending.id, pending.run_id)
        if (state := ruling.state if ruling else "waiting") != "approved":
            reason = (ruling and ruling.reason) or ""
            yield Use(turns_ago=turns_ago, tool=pending.tool, arguments=pending.arguments, state=state, reason=reason)


def _own_uses(world: World, run_id: str) -> Iterator[Use]:
    """Yield a run's tool calls. A result made of passages is blank, since no document may reach a prompt with tools."""
    for call in world.runs.entries(run_id, "tool"):
        if call["result"]:
            request, result = call["request"], ToolResult.model_validate(call["result"])
            state: State = "read" if request["effect"] == "read" else "succeeded"
            text = "" if result.passages else result.text
            yield Use(turns_ago=0, tool=request["tool"], arguments=request["arguments"], state=state, result=text)


async def _may_reuse(world: World, asker: Principal, run_id: str, use: Use) -> bool:
    """Return whether the asker may still see a result, by the tool's roles and, for a read, by its rule too.

    A write's rule is not asked, since it may refuse only because the write has been made.
    """
    if use.state != "read" and not use.result:
        return True
    if (tool := world.tools.get(use.tool)) is None:  # two agents may share a conversation
        _, cards = await asyncio.to_thread(_as_it_began, world, run_id)
        return all(card.open_to(asker) for card in cards if card.name == use.tool)
    if use.state != "read":
        return tool.card.open_to(asker)
    try:
        await tool.authorize(use.arguments, ToolContext(principal=asker, run_id=run_id))
    except (ToolError, ValueError):  # the arguments may no longer be valid
        return False
    return True


def _is_tainted(world: World, run_id: str, asker: Principal, closed: set[str]) -> bool:
    """Whether a turn held one of these results, or was asked with a role since lost and may have repeated one."""
    if not closed:
        return False
    then, _ = _as_it_began(world, run_id)
    has_lost_a_role = then is None or not set(then.roles) <= set(asker.roles)
    return has_lost_a_role or _has_seen(world, run_id, lambda use: _id(use) in closed)


def _has_seen(world: World, run_id: str, matches: Callable[[Use], bool]) -> bool:
    return any(map(matches, _seen(world, run_id)))


def _seen(world: World, run_id: str) -> Iterator[Use]:
    """The results that a run holds: of its own calls, and from earlier turns."""
    yield from _own_uses(world, run_id)
    histories = (EarlierTurns.model_validate(call["result"] or {}) for call in world.runs.entries(run_id, "history"))
    yield from (use for earlier in histories for use in earlier.uses if use.result)


def _as_it_began(world: World, run_id: str) -> tuple[Principal | None, list[ToolCard]]:
    """Return the asker and the tools that a run began with, or nothing once it is erased."""
    opening = stored.opening if (stored := world.runs.get(run_id)) else {}
    cards = [ToolCard.model_validate(card) for card in opening.get("setup", {}).get("tools", ())]
    return Principal.model_validate(opening["principal"]) if "principal" in opening else None, cards


def _id(use: Use) -> str:
    return call_id(use.tool, use.arguments)
