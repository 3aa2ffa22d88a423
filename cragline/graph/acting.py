"""What the act loop has done so far, and the evidence that comes of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cragline.core.answer import Pending
from cragline.core.chat import Message, ToolCall
from cragline.core.documents import Passage
from cragline.core.evidence import Evidence, Statement
from cragline.core.excerpts import excerpts
from cragline.core.tools import DONE, Arguments, ToolCard, ToolResult
from cragline.policies.editing import quotation
from cragline.policies.effects import call_id, described

#: The most lines of one result that are quoted when no model's words can be used.
QUOTED_LINES = 8


@dataclass(frozen=True)
class Result:
    card: ToolCard
    arguments: Arguments
    returned: ToolResult

    @property
    def passages(self) -> tuple[Passage, ...]:
        name, text = self.card.name, self.returned.text
        if self.card.effect == "write" and text == DONE:
            return ()  # it says no more than the ledger does
        place: dict[str, Any] = {"doc_id": name, "title": described(name, self.arguments), "start": 0, "end": len(text)}
        own = Passage(id=f"tool:{call_id(name, self.arguments)}", kind="tool", text=text, **place)
        return self.returned.passages or (own,)

    def is_outdated_by(self, write: "Result") -> bool:
        """Whether this is a reading of something that the write names, such as an order."""
        if self.card.effect == "write" or self.returned.passages:
            return False
        mine = f"{described(self.card.name, self.arguments)}\n{self.returned.text}"
        return any(re.search(rf"(?<!\w){re.escape(str(value))}(?!\w)", mine) for value in write.arguments.values())


@dataclass(frozen=True)
class Acting:
    #: The chat with the model that chooses tools. No passage is ever in it.
    messages: tuple[Message, ...] = ()
    #: The calls that it asked for, and that have no reply yet.
    queue: tuple[ToolCall, ...] = ()
    #: The approval that the first of them waits for, and then has.
    pending: Pending | None = None
    #: Calls that it would be no use to make again, and those of them that are writes.
    made: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()
    repeated: bool = False
    repairs: int = 0
    results: tuple[Result, ...] = ()
    #: By tool, the code of a failure that the answer must tell of.
    failures: Mapping[str, str] = field(default_factory=dict)
    #: What the model said when it had no more calls to make. It is an unchecked draft.
    reply: str = ""
    searched_web: bool = False

    def but(self, **changes: Any) -> "Acting":
        return replace(self, **changes)

    def answered(self, text: str) -> "Acting":
        """With the first call of the queue replied to."""
        reply = Message(role="tool", content=text, tool_call_id=self.queue[0].id)
        return self.but(messages=(*self.messages, reply), queue=self.queue[1:], pending=None)

    def with_result(self, result: Result) -> "Acting":
        name, call = result.card.name, call_id(result.card.name, result.arguments)
        mended = {tool: code for tool, code in self.failures.items() if (tool, code) != (name, "invalid_arguments")}
        if result.card.effect == "read":
            return self.but(results=(*self.results, result), failures=mended)
        # What was read before may now be false, and would let a writer deny the effect. It may be read again.
        current = [old for old in self.results if not old.is_outdated_by(result)]
        written = self.written | {call}
        return self.but(results=(*current, result), failures=mended, made=written, written=written)

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        """The latest result comes first, since the last is the first to be cut from a prompt."""
        passages: dict[str, Passage] = {}
        for result in reversed(self.results):
            for passage in result.passages:
                passages.setdefault(passage.id, passage)
        return tuple(Evidence(passage=one, excerpts=tuple(cut)) for one in passages.values() if (cut := excerpts(one)))

    @property
    def quoted(self) -> tuple[Statement, ...]:
        """The tools' own words: those of the writes, or with none those of the last read."""
        chosen = [result for result in self.results if result.card.effect == "write"] or self.results[-1:]
        passages = [passage for result in chosen for passage in result.passages if passage.kind == "tool"]
        return tuple(quotation(line, "\n") for passage in passages for line in excerpts(passage)[:QUOTED_LINES])
