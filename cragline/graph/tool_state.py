"""What the act loop has done so far, and the evidence that comes of it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict, Unpack

from cragline.checker.verifier import DONE as PROOF
from cragline.core.answer import Pending
from cragline.core.chat import Message, ToolCall
from cragline.core.documents import Passage
from cragline.core.evidence import Evidence, Statement
from cragline.core.tools import DONE, Arguments, ToolResult
from cragline.policies.editing import quotation
from cragline.policies.effects import call_id, described
from cragline.runtime.conversation import Use
from cragline.text.excerpts import excerpts

#: The most lines of one result that are quoted, where the application has asked for that.
QUOTED_LINES = 8
#: The metadata key of a reading that a later write may have made false.
OUTDATED = "cragline.outdated"


@dataclass(frozen=True)
class Result:
    """What one call of a tool returned."""

    tool: str
    arguments: Arguments
    is_write: bool
    returned: ToolResult

    @property
    def passages(self) -> tuple[Passage, ...]:
        text, call = self.returned.text, call_id(self.tool, self.arguments)
        if self.is_write and text == DONE:
            return ()  # it says no more than the ledger does
        about: dict[str, Any] = {"title": described(self.tool, self.arguments), "start": 0, "end": len(text)}
        about["metadata"] = {PROOF: call} if self.is_write else {}
        return self.returned.passages or (
            Passage(id=f"tool:{call}", kind="tool", doc_id=self.tool, text=text, **about),
        )

    def is_outdated_by(self, write: "Result") -> bool:
        """Whether this is a reading of something that the write names, such as an order."""
        if self.is_write or not write.is_write or self.returned.passages:
            return False
        mine = f"{described(self.tool, self.arguments)}\n{self.returned.text}"
        return any(re.search(rf"(?<!\w){re.escape(str(value))}(?!\w)", mine) for value in write.arguments.values())


class ActingChanges(TypedDict, total=False):
    messages: tuple[Message, ...]
    queue: tuple[ToolCall, ...]
    pending: Pending | None
    made: frozenset[str]
    written: frozenset[str]
    repeated: bool
    repairs: int
    results: tuple[Result, ...]
    earlier: tuple[Result, ...]
    failures: Mapping[str, str]
    reply: str
    failures_told: bool
    says_nothing_was_done: bool
    overstated: bool
    unfit: str | None


@dataclass(frozen=True)
class Acting:
    """How far the tool loop has come."""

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
    #: The results of this turn, and of the turns before it.
    results: tuple[Result, ...] = ()
    earlier: tuple[Result, ...] = ()
    #: By tool, the code of a failure that the answer must tell of.
    failures: Mapping[str, str] = field(default_factory=dict)
    #: What the model said when it had no more calls to make. It is an unchecked draft.
    reply: str = ""
    #: Whether the model's own checked words tell of the failures, and whether it must be said that nothing was done.
    failures_told: bool = False
    says_nothing_was_done: bool = False
    #: Whether the judge found that the reply told of a write which was not made.
    overstated: bool = False
    #: The limit that kept the tools from being offered, if one did.
    unfit: str | None = None

    def but(self, **changes: Unpack[ActingChanges]) -> "Acting":
        return replace(self, **changes)

    def remembering(self, uses: Iterable[Use]) -> "Acting":
        made = (use for use in uses if use.result or use.state == "succeeded")
        earlier = (Result(u.tool, u.arguments, u.state != "read", ToolResult(text=u.result or DONE)) for u in made)
        return self.but(earlier=tuple(earlier))

    def answered(self, text: str) -> "Acting":
        """With the first call of the queue replied to."""
        reply = Message(role="tool", content=text, tool_call_id=self.queue[0].id)
        return self.but(messages=(*self.messages, reply), queue=self.queue[1:], pending=None)

    def with_result(self, result: Result) -> "Acting":
        mended = {t: code for t, code in self.failures.items() if (t, code) != (result.tool, "invalid_arguments")}
        acting = self.but(results=(*self.results, result), failures=mended)
        if not result.is_write:
            return acting
        written = self.written | {call_id(result.tool, result.arguments)}
        return acting.but(made=written, written=written)  # what was read before may be read again

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        """This turn's results. The latest comes first, since the last is the first to be cut from a prompt."""
        return _evidence(self.results, len(self.results))

    def with_earlier(self, evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
        """`evidence`, and then the results of earlier turns."""
        known = {kept.passage.id for kept in evidence}
        earlier = _evidence((*self.earlier, *self.results), len(self.earlier))
        return *evidence, *(kept for kept in earlier if kept.passage.id not in known)

    @property
    def quoted(self) -> tuple[Statement, ...]:
        """The tools' own words: those of the writes, or with none those of the last read."""
        chosen = [result for result in self.results if result.is_write] or self.results[-1:]
        passages = [passage for result in chosen for passage in result.passages if passage.kind == "tool"]
        return tuple(quotation(line, "\n") for passage in passages for line in excerpts(passage)[:QUOTED_LINES])


def _evidence(results: Sequence[Result], count: int) -> tuple[Evidence, ...]:
    """The passages of the first so many results, latest first."""
    passages: dict[str, Passage] = {}
    for at in reversed(range(count)):
        is_outdated = any(map(results[at].is_outdated_by, results[at + 1 :]))
        for passage in results[at].passages:
            passages.setdefault(passage.id, passage.replace(metadata={OUTDATED: True}) if is_outdated else passage)
    return tuple(Evidence(passage=one, excerpts=tuple(cut)) for one in passages.values() if (cut := excerpts(one)))
