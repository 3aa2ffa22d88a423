"""The records that a journal holds. A trace is these same records, one to a line."""

from functools import cache
from importlib.metadata import version
from typing import Annotated, Literal

from pydantic import Field, GetPydanticSchema, JsonValue, SerializeAsAny
from pydantic_core import core_schema

from cragline.core import errors
from cragline.core.budget import Spend
from cragline.core.chat import Message, ModelCard
from cragline.core.principal import Principal
from cragline.core.record import Record, storable
from cragline.core.tools import ToolCard

FORMAT = 2
#: The step at which a run that was taken over left its recorded steps behind. It is no node of the graph.
RESUME = "resume"

#: JSON data that pydantic or a JSON parser has just made. Checking each of its values again would slow every turn.
_Dumped = Annotated[JsonValue, GetPydanticSchema(lambda *_: core_schema.any_schema())]


@cache
def release() -> str:
    """Return cragline's version."""
    return version("cragline")


class Setup(Record):
    """The agent's models, tools and extensions, described so that a replay needs none of them."""

    model: ModelCard | None = None
    strong: ModelCard | None = None
    fallback: ModelCard | None = None
    judge: ModelCard | None = None
    #: The local models' names, by job: `embedder`, `reranker`, `reader`, `checker`.
    local_models: dict[str, str] = {}
    tools: tuple[ToolCard, ...] = ()
    #: False for an agent with no knowledge to search.
    has_documents: bool = True
    #: The application's own nodes and policies, in order, and its hooks by point.
    extensions: tuple[str, ...] = ()
    hooks: dict[str, str] = {}
    #: The options that each technique among them was given.
    techniques: dict[str, dict[str, JsonValue]] = {}

    @property
    def chat_models(self) -> dict[str, ModelCard]:
        """The cards of the chat models, by job."""
        return {job: card for job, card in self if isinstance(card, ModelCard)}


class Failure(Record):
    """A `CallError`, as data."""

    error: str
    code: str
    message: str
    retryable: bool = False
    retry_after: float | None = None

    @classmethod
    def of(cls, error: errors.CallError) -> "Failure":
        """Return the record of an error."""
        # An application's own subclass is recorded as the nearest of ours, which is all that a replay can raise.
        ours = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        return cls(
            error=ours.__name__,
            code=error.code,
            message=storable(str(error)),
            retryable=error.retryable,
            retry_after=error.retry_after,
        )

    def exception(self) -> errors.CallError:
        """Return the error that this records."""
        named = getattr(errors, self.error, None)
        kind = named if isinstance(named, type) and issubclass(named, errors.CallError) else errors.CallError
        return kind(self.message, code=self.code, retryable=self.retryable, retry_after=self.retry_after)


class Opening(Record):
    """The input of a run: its question, asker, settings and setup."""

    type: Literal["opening"] = "opening"
    format: int = FORMAT
    #: Of cragline.
    version: str = ""
    #: Of a trace that a replay has recorded again: the release under which its calls were really made.
    first_version: str | None = None
    #: True when the text passed through a redaction hook on its way out.
    redacted: bool = False
    run_id: str
    started_at: float
    question: str
    principal: Principal
    thread_id: str | None = None
    request_id: str | None = None
    #: Passed by the caller, in place of the stored conversation.
    history: tuple[Message, ...] | None = None
    #: A filter on documents' metadata.
    where: dict[str, JsonValue] | None = None
    #: Why the question hook did not let the question through.
    refusal: Failure | None = None
    setup: Setup
    #: A short hash of each prompt's text.
    prompt_versions: dict[str, str] = {}
    #: Every setting, as it was.
    settings: dict[str, JsonValue]
    #: The settings that differed from that release's defaults.
    chosen: dict[str, JsonValue]


def is_of_this_release(opening: Opening) -> bool:
    """Return whether this release and trace format began the run."""
    return (opening.version, opening.format) == (release(), FORMAT)


class Place(Record):
    """The position of a call in its run. It does not depend on timing, so a second execution finds the same one."""

    node: str
    visit: int
    branch: str = ""
    ordinal: int

    def __str__(self) -> str:
        branch = f", branch {self.branch}" if self.branch else ""
        return f"{self.node} (visit {self.visit}{branch}, call {self.ordinal})"


class _Entry(Record):
    #: The bounds on prompts' tokens worked out since the entry before, by a hash of the place and the request.
    bounds: dict[str, int] = {}


class Reserved(_Entry):
    """A paid attempt is about to start. If no `Called` follows, `spend` is what the call has cost."""

    type: Literal["reserved"] = "reserved"
    place: Place
    spend: Spend
    at: float


class Called(_Entry):
    """A call and its outcome. Times are active seconds since the run began.

    By `kind`, the request and the result are:

    - `search`: the query, principal and filter, with `whole`, `wholes` or `document` when it reads on; the `hits`, and
      all `candidates` with their scores. Only candidates from a hit's document keep their `doc_id`.
    - `spelling`: the question; the misspelt `words` with their corrections.
    - `rerank`, `read`, `entail`: texts; the local model's scores.
    - `chat`: the purpose, messages, output cap, tools and schema; the text, data, tool calls, tokens and reasoning
      `state`.
    - `history`: a number of turns; earlier messages, and earlier tool calls with their results.
    - `faq`, `cache`: the question, principal and filter; what matched.
    - `hook`, `look_up`: the application's function and its input; what it returned.
    - `clearance`: a tool and raw arguments; valid arguments, and the approval that they need.
    - `approval`: its id; the ruling, or null while it waits.
    - `tool`, `reconcile`: a tool and arguments; its text and passages, or whether the write happened.
    - `ledger`: a write's key, or nothing; that write's outcome, or all of the run's effects.
    """

    type: Literal["call"] = "call"
    place: Place
    kind: str
    request: dict[str, _Dumped]
    request_hash: str
    result: _Dumped = None
    failure: Failure | None = None
    #: The failures that were tried again.
    retried: tuple[Failure, ...] = ()
    #: Text that the call handed on as it arrived.
    streamed: str = ""
    spend: Spend
    sources: tuple[str, ...] = ()
    started: float
    at: float


class Decided(_Entry):
    """Where a node sent the run, and why."""

    type: Literal["decision"] = "decision"
    node: str
    visit: int
    to: str
    why: str
    notes: SerializeAsAny[dict[str, JsonValue]] = {}
    at: float


Entry = Annotated[Reserved | Called | Decided, Field(discriminator="type")]
