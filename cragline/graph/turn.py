"""What nodes work on and what they return.

A `Turn` holds passages and unchecked drafts, so it stays out of LangGraph's state, which streams and checkpoints
would carry away. The state only refers to it.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import JsonValue

from cragline.core.answer import Status
from cragline.core.chat import Message, ModelCard, Stretch
from cragline.core.documents import Passage
from cragline.core.evidence import Evidence, Extract, Grade, Statement
from cragline.core.principal import Principal
from cragline.core.tools import ToolCard
from cragline.graph.acting import Acting
from cragline.graph.extent import Extent
from cragline.graph.memory import Memory
from cragline.graph.settings import Settings
from cragline.graph.tags import Request, Tag
from cragline.knowledge.scope import Bounds, Where, narrowed
from cragline.policies.editing import Judged, as_written
from cragline.runtime.calls import Job
from cragline.runtime.entries import Opening
from cragline.runtime.gate import Step

FINISH = "finish"


@dataclass(frozen=True)
class Draft:
    """What the writer wrote, which nobody may see yet."""

    text: str
    #: False when it was cut off, so that its last words are no sentence.
    complete: bool
    #: The prompt. Its source `n` is `evidence[n - 1]`.
    messages: tuple[Message, ...]
    evidence: tuple[Evidence, ...]
    #: The sentences checked so far.
    judged: tuple[Judged, ...] = ()
    chances: tuple[Stretch, ...] = ()
    #: Of one that was written aside: whose job it was, and whether another model stood in.
    job: Job = "model"
    by_another: bool = False
    #: How the writer meant it, and what it asked for in place of answering.
    tag: Tag | None = None
    requests: tuple[Request, ...] = ()
    #: Whether it is a turn of talk from the model that chooses tools, which need not state anything.
    is_talk: bool = False

    @property
    def claims(self) -> list[Statement]:
        """Each with its verdict. One that is unsupported cites nothing."""
        return [as_written(judged) for judged in self.judged if judged.is_claim]


@dataclass(frozen=True)
class Ending:
    status: Status
    reason: str | None = None
    #: Checked statements. With none, whatever was already released stands.
    statements: Sequence[Statement] = ()
    #: Said after them, in the agent's own voice. With None, a run that was not answered explains its reason.
    notice: str | None = None
    basis: Literal["evidence", "faq", "conversation", "model"] | None = None
    confidence: float | None = None
    cached: bool = False


@dataclass(frozen=True)
class Turn:
    """One question on its way to an answer. It never changes: `but` gives a changed copy.

    docs/extending.md says which fields an application's node may read and change. The others are internal.
    """

    opening: Opening
    settings: Settings
    #: Shows the asker the start of the answer. Each call must repeat the statements of the one before.
    release: Callable[[Sequence[Statement]], Awaitable[None]]
    #: In words that stand without the conversation.
    question: str
    #: The application's policies on evidence, for passages that do not go by way of `grade`.
    kept: Callable[[str, Sequence[Passage]], Sequence[Passage]] = lambda _, passages: passages
    #: The question as it reached `route`, and what `route` made of it for the search.
    reworded_from: tuple[str, str] | None = None
    history: tuple[Message, ...] = ()
    memory: Memory = Memory()
    #: What to search for next, and what has been.
    queries: tuple[str, ...] = ()
    searched: tuple[str, ...] = ()
    #: The documents and tables that the writer has asked to read next.
    requests: tuple[Request, ...] = ()
    #: What was wrong with the writer's last query of a table.
    query_fault: str = ""
    extent: Extent = Extent()
    #: Words of the conversation, which lean each search towards it.
    topic: str = ""
    #: By metadata field, such as `{"price": {"lt": 500}}`. They narrow the caller's filter, and cannot widen it.
    bounds: Mapping[str, Bounds] = field(default_factory=dict)
    #: The rounds of retrieval that the question is thought to need. With 0, a weak search is not corrected.
    hops: int = 1
    #: Whether `queries` ask for a part of the answer, rather than for the whole in other words.
    hopping: bool = False
    #: The hits that each of `queries` gets on top of its own, since so many may have been found already.
    spare_hits: int = 0
    #: Whether other words have been tried.
    reworded: bool = False
    #: Every passage found so far, and how many of them the last round added.
    found: tuple[Passage, ...] = ()
    new: int = 0
    grade: Grade | None = None
    #: What the application's policy makes of `found`, which overrules the scores.
    own_grade: Grade | None = None
    evidence: tuple[Evidence, ...] = ()
    #: The best of `extracts`, which holds what each passage or pair that has been read came to.
    extract: Extract | None = None
    extracts: Mapping[str, Extract | None] = field(default_factory=dict)
    draft: Draft | None = None
    #: Drafts that were set aside. None is written again from the same prompt.
    drafts: tuple[Draft, ...] = ()
    #: The turn as it last set out for `generate`, which a further search starts from and can come back to.
    graded: "Turn | None" = None
    #: The draft that `draft` repairs, or is about to.
    first_draft: Draft | None = None
    #: Set once writing is given up for quoting: how the run ends if there is nothing to quote either.
    fallback: Ending | None = None
    #: Whether the strong model has been turned to, so that it is not turned to again.
    escalated: bool = False
    #: Whether a verifying call has been set aside, so that no other is paid for.
    distrusts_judge: bool = False
    #: Set when a rule in the documents has stopped a write: how the run ends if the reason for it cannot be shown.
    stopped: Ending | None = None
    cuts: tuple[str, ...] = ()
    acting: Acting = Acting()
    #: Set on the way to a person: how the run would have ended.
    escalating: Ending | None = None

    @property
    def principal(self) -> Principal:
        return self.opening.principal

    @property
    def asked(self) -> str:
        """What the chat model is told was asked: the asker's own words, unless the application has changed them."""
        original, reworded = self.reworded_from or ("", None)
        return original if self.question == reworded else self.question

    @property
    def where(self) -> Where | None:
        """The filter of every search."""
        return narrowed(self.opening.where, self.bounds)

    @property
    def model(self) -> ModelCard | None:
        return self.opening.setup.model

    @property
    def is_unwritten(self) -> bool:
        """False once there is a draft, as when the run comes back to `generate` for a repair or a quotation."""
        return self.draft is None and self.fallback is None

    @property
    def has_results(self) -> bool:
        """Whether tools have given something that the answer must take in."""
        return bool(self.acting.results)

    @property
    def hand_off(self) -> ToolCard | None:
        return next((card for card in self.tools if card.hands_off), None)

    @property
    def web_search(self) -> ToolCard | None:
        return next((card for card in self.tools if card.fallback), None)

    @property
    def tools(self) -> list[ToolCard]:
        """Those that the asker may use."""
        return [card for card in self.opening.setup.tools if card.open_to(self.opening.principal)]

    def but(self, **changes: Any) -> "Turn":
        return replace(self, **changes)

    def acts(self, **changes: Any) -> "Turn":
        return self.but(acting=self.acting.but(**changes))

    def cut(self, what: str) -> "Turn":
        """Note something that the run left out, for the answer to tell."""
        return self if what in self.cuts else self.but(cuts=(*self.cuts, what))

    def go(self, to: str, why: str, **notes: JsonValue) -> "Move":
        return Move(self, to, why, notes)

    def end(self, ending: Ending, why: str, **notes: JsonValue) -> "Move":
        return Move(self, FINISH, why, notes, ending)

    def refuse(self, reason: str, text: str | None = None) -> "Move":
        """End as `abstained`. `reason` is a short code, and `text` replaces the stock "I don't know"."""
        return self.end(Ending("abstained", reason, notice=text), reason)

    def reply(self, text: str) -> "Move":
        """End with the application's own words, which cite nothing and are not checked."""
        return self.end(Ending("answered", notice=text, basis="conversation"), "the application's own words")


@dataclass(frozen=True)
class Move:
    """A node's result. `why` and `notes` go to the journal, and never to the asker."""

    turn: Turn
    to: str
    why: str
    notes: dict[str, JsonValue] = field(default_factory=dict)
    ending: Ending | None = None


Node = Callable[[Turn, Step], Awaitable[Move]]
