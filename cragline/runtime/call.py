"""A call to the outside world, described so that the gate can budget, retry, record and replay it."""

import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import JsonValue, TypeAdapter
from pydantic_core import to_jsonable_python

from cragline.core.answer import QUERIED, Answer, Citation, Effect, Pending
from cragline.core.budget import Spend
from cragline.core.chat import ChatRequest
from cragline.core.principal import Principal
from cragline.runtime.entries import Called
from cragline.runtime.hashing import request_hash
from cragline.runtime.hooks import Hooks
from cragline.storage.approvals import ApprovalStore
from cragline.storage.database import Database
from cragline.storage.leases import Lease
from cragline.storage.ledger import effects_of
from cragline.tools.breaker import Breaker
from cragline.tools.contract import Contract

if TYPE_CHECKING:
    from cragline.knowledge.source import Source
    from cragline.models.chat import ChatModel
    from cragline.models.local import Models
    from cragline.storage.runs import Runs

T = TypeVar("T")


@dataclass(frozen=True)
class World:
    """An agent's store, models, tools and hooks. Nodes reach them only through a call's `perform`."""

    runs: "Runs"
    models: "Models"
    knowledge: "Source | None"
    #: By job: `model`, `strong`, `fallback`, `judge`.
    chat: "dict[str, ChatModel]" = field(default_factory=dict)
    tools: dict[str, Contract] = field(default_factory=dict)
    breaker: Breaker = field(default_factory=lambda: Breaker(time.monotonic))
    hooks: Hooks = Hooks()
    #: The kinds of call whose local models are in memory.
    prepared: set[str] = field(default_factory=set)

    @property
    def database(self) -> Database:
        return self.runs.database

    @property
    def approvals(self) -> ApprovalStore:
        return ApprovalStore(self.database)

    def effects(self, run_id: str) -> tuple[Effect, ...]:
        """Return the writes that a run has sent, from the ledger."""
        return effects_of(self.database, run_id)

    def may_read(self, principal: Principal, doc_ids: set[str]) -> bool:
        """Return whether all of these documents still exist, and `principal` may read them."""
        if not doc_ids:
            return True
        return self.knowledge is not None and self.knowledge.may_read(principal, doc_ids) >= doc_ids

    def reads_closed_to(self, principal: Principal) -> set[str]:
        """Return the names of the read tools for which `principal` has no role."""
        cards = (tool.card for tool in self.tools.values())
        return {card.name for card in cards if card.effect == "read" and not card.open_to(principal)}

    def with_readable_policy(self, pending: Pending, readers: Sequence[Principal]) -> Pending:
        """Return the approval without its quotations from documents that are gone, or closed to any of `readers`."""
        readable = (cited for cited in pending.policy if all(self.may_read(one, {cited.doc_id}) for one in readers))
        return pending.replace(policy=tuple(readable))

    def still_stands(self, principal: Principal, answer: Answer) -> bool:
        """Return whether `principal` can still find each of the answer's quotations in the document that it cites."""
        queried = {citation.doc_id for citation in answer.citations if citation.location == QUERIED}
        if not self.may_read(principal, queried):
            return False
        cited = [(one.doc_id, one.quote) for one in answer.citations if one.kind == "document"]
        return not cited or (self.knowledge is not None and self.knowledge.still_says(principal, cited))

    def still_offered(self, principal: Principal, sections: Sequence[Citation]) -> tuple[Citation, ...]:
        """Return those of an answer's related sections that `principal` can still find in their documents."""
        source = self.knowledge
        return tuple(part for part in sections if source and source.still_says(principal, [(part.doc_id, part.quote)]))


@dataclass(frozen=True)
class Attempt:
    """The argument of a call's `perform`, for one try."""

    world: World
    #: Hands text on as it arrives. A call that has done so is not tried again.
    stream: Callable[[str], None]
    #: None in a replay.
    _lease: Lease | None
    seconds_left: Callable[[], float]

    @property
    def lease(self) -> Lease:
        """The run's lease, which every write to the ledger needs."""
        assert self._lease, "a replay writes nothing"
        return self._lease


@dataclass(frozen=True)
class Call(Generic[T]):
    """A description of one outside call: its request, how to make it, and the most that it can cost."""

    kind: str
    #: All that the result depends on, as records or JSON data. It must hold no credentials.
    request: dict[str, object]
    #: The result's type, by which it is written to the journal and read back.
    returns: Any
    perform: Callable[[Attempt], Awaitable[T]]
    #: The most that one attempt can cost.
    worst: Spend = Spend()
    #: What a result did cost. By default, the worst.
    cost: Callable[[T], Spend] | None = None
    #: The documents that a result was made from.
    sources: Callable[[T], Iterable[str]] = lambda _: ()
    #: Loads the local models that `perform` needs, off the run's clock, and says whether it did.
    prepare: Callable[[World], bool] | None = None
    on_text: Callable[[str], None] | None = None
    #: Seconds before the run's deadline at which this call is cancelled, to leave time for what must follow.
    spare_seconds: float = 0.0
    #: Goes around each attempt, and decides whether to make it: the rights, the breaker and the ledger.
    guard: Callable[[Attempt, Callable[[], Awaitable[T]]], Awaitable[T]] | None = None
    #: Whether a recorded result may be out of date, so that a resumed run asks again. A replay takes the last one.
    ask_again: Callable[[T], bool] | None = None
    #: The request that it sends to a provider, and how to make the same call with a redacted one.
    outbound: "tuple[ChatRequest, Callable[[ChatRequest], Call[T]]] | None" = None

    @cached_property
    def request_data(self) -> dict[str, JsonValue]:
        data: dict[str, JsonValue] = to_jsonable_python(self.request)
        return data

    @cached_property
    def request_hash(self) -> str:
        return request_hash(self.kind, self.request_data)

    @property
    def is_paid(self) -> bool:
        """Whether it calls a chat model or a tool, so that the journal is committed before and after it."""
        return bool(self.worst.model_calls or self.worst.tool_calls)

    def matches(self, record: Called) -> bool:
        """Return whether `record` is of this very request."""
        return record.request_hash == self.request_hash

    def write(self, result: T) -> JsonValue:
        """Turn a result into JSON data, for the journal."""
        data: JsonValue = _adapter(self.returns).dump_python(result, mode="json")
        return data

    def read(self, data: JsonValue) -> T:
        """Turn the journal's JSON data back into a result."""
        result: T = _adapter(self.returns).validate_python(data)
        return result


@cache
def _adapter(returns: Any) -> TypeAdapter[Any]:
    return TypeAdapter(returns)
