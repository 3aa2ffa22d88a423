"""What nodes work on: one question on its way to an answer.

A `Turn` holds passages and unchecked drafts, so it stays out of LangGraph's state, which streams and checkpoints
would carry away. The state only refers to it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypedDict, Unpack

from pydantic import JsonValue

from cragline.core.answer import Status
from cragline.core.chat import Message, ModelCard, Stretch
from cragline.core.documents import Passage
from cragline.core.evidence import Evidence, Extract, Grade, Statement
from cragline.core.principal import Principal
from cragline.core.record import storable
from cragline.core.tools import ToolCard
from cragline.graph.extent import Extent
from cragline.graph.memory import Memory
from cragline.graph.settings import Settings
from cragline.graph.tags import Request, Tag
from cragline.graph.tool_state import Acting, ActingChanges
from cragline.knowledge.scope import Bounds, Where, narrowed
from cragline.policies.editing import Judged, as_written
from cragline.runtime.calls import Job
from cragline.runtime.entries import Opening

FINISH = "finish"


@dataclass(frozen=True)
class Draft:
    """What a chat model wrote, which the asker may not see until it is checked."""

    text: str
    #: False when it was cut off, so that its last words are no sentence.
    complete: bool
    #: The prompt. Its source `n` is `evidence[n - 1]`.
    messages: tuple[Message, ...]
    evidence: tuple[Evidence, ...]
    #: The sentences checked so far.
    judged: tuple[Judged, ...] = ()
    #: The model's probability for each span of the text, where they were asked for and the provider gives them.
    chances: tuple[Stretch, ...] = ()
    #: Of one that an application's node had written: whose job it was, and whether another model stood in.
    job: Job = "model"
    by_another: bool = False
    #: How the writer meant it, and what it asked for in place of answering.
    tag: Tag | None = None
    requests: tuple[Request, ...] = ()
    #: Whether it is a turn of talk from the model that chooses tools, which need not state anything.
    is_talk: bool = False

    @property
    def claims(self) -> list[Statement]:
        """The checked claims, each with its verdict. One that is unsupported cites nothing."""
        return [as_written(judged) for judged in self.judged if judged.is_claim]


@dataclass(frozen=True)
class Ending:
    """How a run is to end."""

    status: Status
    reason: str | None = None
    #: Checked statements. With none, whatever was already released stands.
    statements: Sequence[Statement] = ()
    #: Said after them, in the agent's own voice. With None, a run that was not answered explains its reason.
    notice: str | None = None
    basis: Literal["evidence", "faq", "conversation", "model"] | None = None
    confidence: float | None = None
    cached: bool = False
    #: The node that is tried before this ending stands, if the agent has a web search or a hand-off.
    unless: Literal["search_web", "escalate"] | None = None


@dataclass(frozen=True)
class SearchState:
    """How far the search has come."""

    #: The question as it reached `route`, and what `route` made of it for the search.
    reworded_from: tuple[str, str] | None = None
    #: Words of the conversation, which lean each search towards it.
    topic: str = ""
    #: The rounds of retrieval that the question is thought to need. With 0, a weak search is not corrected.
    hops: int = 1
    #: Whether a round is to come, and whether the run could already answer without it.
    is_due: bool = False
    is_further: bool = False
    #: For that round: whether the queries ask for a part of the answer, rather than for the whole in other words;
    #: the hits that each gets on top of its own; and the documents and tables that the writer wants to read.
    hopping: bool = False
    spare_hits: int = 0
    requests: tuple[Request, ...] = ()
    #: The queries so far, how many passages the last round added, and whether other words have been tried.
    searched: tuple[str, ...] = ()
    new: int = 0
    reworded: bool = False
    searched_web: bool = False
    #: Whether the passages are in the first stage's order, because the writer has room for all of them.
    is_unranked: bool = False
    #: What was wrong with the writer's last query of a table.
    query_fault: str = ""
    extent: Extent = Extent()
    #: What the application's policy makes of the passages, which overrules the scores.
    own_grade: Grade | None = None
    #: With no chat model: the quotation that each passage or pair has given.
    extracts: Mapping[str, Extract | None] = field(default_factory=dict)


class SearchChanges(TypedDict, total=False):
    reworded_from: tuple[str, str] | None
    topic: str
    hops: int
    is_due: bool
    is_further: bool
    hopping: bool
    spare_hits: int
    requests: tuple[Request, ...]
    searched: tuple[str, ...]
    new: int
    reworded: bool
    searched_web: bool
    is_unranked: bool
    query_fault: str
    extent: Extent
    own_grade: Grade | None
    extracts: Mapping[str, Extract | None]


@dataclass(frozen=True)
class Writing:
    """How far the writing has come."""

    #: What `generate` does next, and so what `verify_citations` is then given.
    next: Literal["first", "strong", "repair", "quote"] = "first"
    #: The draft that is being repaired.
    first_draft: Draft | None = None
    #: How the run ends if there is nothing to quote either.
    fallback: Ending | None = None
    #: How it ends if a rule in the documents has stopped a write, and the model's reason for that cannot be shown.
    stopped: Ending | None = None
    #: So that neither is paid for a second time.
    used_strong_model: bool = False
    distrusts_judge: bool = False


class WritingChanges(TypedDict, total=False):
    next: Literal["first", "strong", "repair", "quote"]
    first_draft: Draft | None
    fallback: Ending | None
    stopped: Ending | None
    used_strong_model: bool
    distrusts_judge: bool


@dataclass(frozen=True)
class Outcome:
    """What the last node says of its work. It goes to the journal, and never to the asker."""

    why: str = ""
    notes: Mapping[str, JsonValue] = field(default_factory=dict)
    #: Where an application's node asked to go.
    to: str | None = None


class TurnChanges(TypedDict, total=False):
    settings: Settings
    question: str
    history: tuple[Message, ...]
    queries: tuple[str, ...]
    bounds: Mapping[str, Bounds]
    found: tuple[Passage, ...]
    grade: Grade | None
    evidence: tuple[Evidence, ...]
    draft: Draft | None
    drafts: tuple[Draft, ...]
    cuts: tuple[str, ...]
    memory: Memory
    search: SearchState
    writing: Writing
    acting: Acting
    ending: Ending | None
    outcome: Outcome


@dataclass(frozen=True)
class Turn:
    """One question on its way to an answer. It never changes: `but` gives a changed copy.

    docs/extending.md says which fields an application's node may read and change. The others are internal.
    """

    opening: Opening
    settings: Settings
    #: In words that stand without the conversation.
    question: str
    history: tuple[Message, ...] = ()
    #: What to search for next.
    queries: tuple[str, ...] = ()
    #: By metadata field, such as `{"price": {"lt": 500}}`. They narrow the caller's filter, and cannot widen it.
    bounds: Mapping[str, Bounds] = field(default_factory=dict)
    #: Every passage found so far, their grade, and what the writer gets of them.
    found: tuple[Passage, ...] = ()
    grade: Grade | None = None
    evidence: tuple[Evidence, ...] = ()
    draft: Draft | None = None
    #: Drafts that were set aside. None is written again from the same prompt.
    drafts: tuple[Draft, ...] = ()
    cuts: tuple[str, ...] = ()

    memory: Memory = Memory()
    search: SearchState = SearchState()
    writing: Writing = Writing()
    acting: Acting = Acting()
    ending: Ending | None = None
    outcome: Outcome = Outcome()

    @property
    def principal(self) -> Principal:
        """Who asks."""
        return self.opening.principal

    @property
    def asked(self) -> str:
        """What the chat model is told was asked: the asker's own words, unless the application has changed them."""
        original, reworded = self.search.reworded_from or ("", None)
        return original if self.question == reworded else self.question

    @property
    def where(self) -> Where | None:
        """The filter of every search."""
        return narrowed(self.opening.where, self.bounds)

    @property
    def model(self) -> ModelCard | None:
        """The chat model's name and window, if there is one."""
        return self.opening.setup.model

    @property
    def extract(self) -> Extract | None:
        """The likeliest quotation so far."""
        return max(filter(None, self.search.extracts.values()), key=lambda extract: extract.chance, default=None)

    @property
    def is_unwritten(self) -> bool:
        """False once there is a draft, as when the run comes back to `generate` for a repair or a quotation."""
        return self.draft is None and self.writing.next == "first"

    @property
    def has_results(self) -> bool:
        """Whether tools have given something that the answer must take in."""
        return bool(self.acting.results)

    @property
    def tools(self) -> list[ToolCard]:
        """The tools that the asker may use."""
        return [card for card in self.opening.setup.tools if card.open_to(self.opening.principal)]

    @property
    def hand_off(self) -> ToolCard | None:
        return next((card for card in self.tools if card.hands_off), None)

    @property
    def web_search(self) -> ToolCard | None:
        return next((card for card in self.tools if card.fallback), None)

    def but(self, **changes: Unpack[TurnChanges]) -> "Turn":
        """A copy with these fields changed."""
        return replace(self, **changes)

    def with_search(self, **changes: Unpack[SearchChanges]) -> "Turn":
        """A copy with these fields of `search` changed."""
        return self.but(search=replace(self.search, **changes))

    def with_writing(self, **changes: Unpack[WritingChanges]) -> "Turn":
        """A copy with these fields of `writing` changed."""
        return self.but(writing=replace(self.writing, **changes))

    def with_acting(self, **changes: Unpack[ActingChanges]) -> "Turn":
        """A copy with these fields of `acting` changed."""
        return self.but(acting=self.acting.but(**changes))

    def to_search(self, queries: Sequence[str], **changes: Unpack[SearchChanges]) -> "Turn":
        """A copy for which a round of retrieval is due."""
        return self.but(queries=tuple(queries)).with_search(is_due=True).with_search(**changes)

    def cut(self, what: str) -> "Turn":
        """A copy that notes something which the run left out, for the answer to tell."""
        return self if what in self.cuts else self.but(cuts=(*self.cuts, what))

    def because(self, why: str, **notes: JsonValue) -> "Turn":
        """A copy that tells the journal what this node has done."""
        return self.but(outcome=Outcome(storable(why), notes))

    def ended(self, ending: Ending, why: str, **notes: JsonValue) -> "Turn":
        """A copy that is to end in this way. The node's edge may still try the web or a person first."""
        return self.but(ending=ending).because(why, **notes)

    def go(self, to: str, why: str, **notes: JsonValue) -> "Move":
        """Send the run to the node `to`. `why` and `notes` go to the trace."""
        return Move(self.because(why, **notes), to)

    def end(self, ending: Ending, why: str) -> "Move":
        """End the run in this way, and go straight to `finish`."""
        return Move(self.ended(ending, why), FINISH)

    def refuse(self, reason: str, text: str | None = None) -> "Move":
        """End as `abstained`. `reason` is a short code, and `text` replaces the stock "I don't know"."""
        return self.end(Ending("abstained", reason, notice=text), reason)

    def reply(self, text: str, *, basis: Literal["conversation", "model"] = "conversation") -> "Move":
        """End with the application's own words, which cite nothing and are not checked."""
        return self.end(Ending("answered", notice=text, basis=basis), "the application's own words")


@dataclass(frozen=True)
class Move:
    """A turn, and the node that it goes to next."""

    turn: Turn
    to: str
