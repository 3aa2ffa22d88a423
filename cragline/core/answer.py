"""`Answer`, and the records that it is made of."""

from typing import Literal

from pydantic import Field, JsonValue

from cragline.core.documents import SourceKind
from cragline.core.principal import Principal
from cragline.core.record import Record
from cragline.core.tools import Ruling

Status = Literal[
    "answered", "abstained", "needs_clarification", "needs_approval", "escalated", "out_of_budget", "failed"
]
Outcome = Literal["succeeded", "failed", "unknown"]
Label = Literal["supported", "doubtful", "unsupported"]

#: The `location` of a tool's result that was worked out from the document that its `doc_id` names.
QUERIED = "query over the table"


class Citation(Record):
    """The source that the marker `[n]` in an answer points to, with the words that it quotes."""

    n: int
    kind: SourceKind
    doc_id: str
    version: int
    title: str
    uri: str | None
    page: int | None
    headings: tuple[str, ...]
    location: str | None
    #: Verbatim: characters `start` to `end` of the document's text.
    quote: str
    start: int
    end: int
    #: The checker's lowest score among the claims that cite it.
    support: float


class Claim(Record):
    """A factual sentence of the answer, with its verdict. Only in observe mode is an unsupported one shown."""

    text: str
    verdict: Label
    support: float
    citations: tuple[int, ...]


class Usage(Record):
    """The calls, tokens, money, time and bytes that a run used."""

    iterations: int = 0
    model_calls: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    #: None when a model with no known price was called.
    cost_usd: float | None = 0.0
    seconds: float = 0.0
    bytes: int = 0
    #: True when some tokens were counted by cragline, because the provider did not report them.
    estimated: bool = False


class Pending(Record):
    """A tool call that waits for approval. `Agent.resume` takes its `id`."""

    id: str
    run_id: str
    tool: str
    arguments: dict[str, JsonValue]
    asker: Principal
    #: The approver needs one of these. It is empty when the tool's rule names none.
    roles: tuple[str, ...] = ()
    #: Seconds since 1970.
    expires_at: float
    #: When approval was first asked for.
    asked_at: float | None = None
    #: The rules in the documents that bear on the call.
    policy: tuple[Citation, ...] = Field(default=(), exclude_if=lambda policy: not policy)


class Effect(Record):
    """A write that a run sent to a tool, and its outcome in the ledger."""

    #: The idempotency key, by which an operator finds it here and at the backend.
    key: str
    tool: str
    arguments: dict[str, JsonValue]
    #: `failed`: it did not happen, and will not.
    outcome: Outcome


class Answer(Record):
    """The result of a run: its status, the text to show, the citations, and what it did and cost.

    Only `answered` means that the question was answered. With any other status, `text` tells the asker what happened.
    """

    status: Status
    #: What to show, with `[n]` markers.
    text: str
    #: When not answered, a stable code from an open set, such as `no_hits` or `max_tokens`.
    reason: str | None = None
    basis: Literal["evidence", "faq", "conversation", "model"] | None = None
    #: True when an earlier run made and checked it.
    cached: bool = False
    citations: tuple[Citation, ...] = ()
    #: With an "I don't know", up to three sections that come closest, best first. They are no evidence for `text`,
    #: which has no markers for them. Their `n` goes on from that of the citations, and their `support` is 0.
    related: tuple[Citation, ...] = ()
    claims: tuple[Claim, ...] = ()
    #: For a quoted answer, the calibrated probability that it is right.
    confidence: float | None = None
    #: Whatever the run left out or did more cheaply than it would have liked, each in a sentence.
    cuts: tuple[str, ...] = ()
    pending: Pending | None = None
    effects: tuple[Effect, ...] = ()
    #: How each of its approvals was decided, and by whom, in order.
    rulings: tuple[Ruling, ...] = Field(default=(), exclude_if=lambda rulings: not rulings)
    usage: Usage = Usage()
    path: tuple[str, ...] = ()
    run_id: str = ""

    @property
    def documents(self) -> set[str]:
        """The ids of the documents that it cites, by their words or by a query over their tables."""
        return {cited.doc_id for cited in self.citations if cited.kind == "document" or cited.location == QUERIED}
