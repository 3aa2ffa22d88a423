"""The calls to searches and models that nodes make. Each function describes a call, and `Step.call` makes it."""

import asyncio
import operator
from collections.abc import Awaitable, Callable, Container, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, TypeVar

from pydantic import Field

from cragline.core.budget import Spend
from cragline.core.chat import ChatReply, ChatRequest, ModelCard
from cragline.core.documents import Candidate, Passage, SearchResult
from cragline.core.errors import CallError, ModelError, Unavailable
from cragline.core.loop import in_own_thread
from cragline.core.metadata import passage_bytes
from cragline.core.principal import Principal
from cragline.core.record import Record
from cragline.core.signals import Entailment, Reading
from cragline.knowledge.source import Source, varied_search
from cragline.policies.searching import are_related, have_room
from cragline.policies.tokens import most_input_tokens
from cragline.runtime.call import Attempt, Call, World
from cragline.runtime.cores import cores
from cragline.runtime.counts import ChatCall
from cragline.storage.database import retried
from cragline.text.spelling import respelt
from cragline.tools.breaker import OPEN

T = TypeVar("T")
Job = Literal["model", "strong", "fallback", "judge"]

#: The failures after which another chat model is asked. A wrong key or name is a mistake, and must be seen.
DOWN = ("model_unavailable", "model_rate_limited", "model_quota", OPEN)

#: The most text that one search may bring in.
SEARCH_BYTES = 200_000


class Found(SearchResult):
    """The result of a search call."""

    #: How many hits were left out because their text did not fit the bytes reserved.
    left_out: int = 0
    #: Whether the hits are the first stage's, in place of fewer reranked ones.
    is_unranked: bool = Field(default=False, exclude_if=operator.not_)


class Mended(Record):
    """The result of a spelling call."""

    #: Each misspelt word, and what it was meant as.
    words: dict[str, str] = {}
    sources: tuple[str, ...] = ()


def search(query: str, *, principal: Principal, max_bytes: int, **options: Any) -> Call[Found]:
    """Search the documents.

    `options` are those of `Knowledge.retrieve`, and `plain`, which gives the same hits as `Knowledge.search`. With
    `breadth`, such a search gives that many hits unranked where the source allows it and they fit `room` bytes.
    """

    def perform(world: World) -> Found:
        if world.knowledge is None:
            return Found()
        found = _retrieved(world.knowledge, query, principal, **options)
        fitting = next(n for n in range(len(found.hits), -1, -1) if _size(found.hits[:n]) <= max_bytes)
        read = {hit.doc_id for hit in found.hits[:fitting]}
        candidates = tuple(_recorded(candidate, read) for candidate in found.candidates)
        kept = {"hits": found.hits[:fitting], "candidates": candidates, "left_out": len(found.hits) - fitting}
        return Found.model_validate({**dict(found), **kept})

    return _searching({"query": query, "principal": principal, **options}, max_bytes, perform)


def _recorded(candidate: Candidate, read: Container[str]) -> Candidate:
    """A run must not keep the name of a document that it is not made from. Long fractions do not compress."""
    scores = {stage: float(f"{score:.4g}") for stage, score in candidate.scores.items()}
    return Candidate(id=candidate.id, doc_id=candidate.doc_id if candidate.doc_id in read else "", scores=scores)


def _retrieved(
    source: Source,
    query: str,
    principal: Principal,
    plain: bool = False,
    breadth: int = 0,
    room: int = 0,
    **options: Any,
) -> SearchResult:
    if not plain:
        return source.retrieve(query, principal=principal, **options)
    query = respelt(query, source.mendings(query, principal=principal))
    ranking = partial(varied_search, source, query, principal=principal, **options)
    if not (breadth and source.may_skip_reranker):
        return ranking()
    first = source.retrieve(query, principal=principal, **{**options, "k": breadth, "rerank": False})
    if not have_room(first.hits, breadth, room):
        return ranking()
    if not (are_related(first.hits) or are_related((glance := ranking(effort=options["effort"].glancing())).hits)):
        return glance
    return Found(**dict(first), is_unranked=True)


def everything(question: str, *, principal: Principal, where: Any, max_bytes: int) -> Call[Found]:
    """Return all the passages that the asker may read, if they fit `max_bytes`, and otherwise none."""

    def perform(world: World) -> Found:
        from cragline.knowledge import Knowledge  # a replay imports no index

        source = world.knowledge
        return Found(hits=source._everything(principal, where, max_bytes)) if isinstance(source, Knowledge) else Found()

    return _searching({"query": question, "principal": principal, "where": where, "whole": True}, max_bytes, perform)


def _searching(request: dict[str, object], max_bytes: int, perform: Callable[[World], Found]) -> Call[Found]:
    def wherever_it_may_hang(attempt: Attempt) -> Awaitable[Found]:
        # A local search cannot hang, and must not be left running in a daemon thread at exit.
        source, work = attempt.world.knowledge, retried(partial(perform, attempt.world))
        return in_own_thread(work) if source and source.may_hang else cores().run(work, is_search=True)

    def prepare(world: World) -> bool:
        with suppress(CallError):  # the search meets the same outage, where it is retried and recorded
            if world.knowledge:
                world.knowledge.warm()
            return True
        return False

    return Call(
        kind="search",
        request={**request, "max_bytes": max_bytes},
        returns=Found,
        perform=wherever_it_may_hang,
        prepare=prepare,
        worst=Spend(bytes=max_bytes),
        cost=lambda found: Spend(bytes=_size(found.hits)),
        sources=lambda found: (passage.doc_id for passage in found.hits),
    )


def spelling(question: str, principal: Principal) -> Call[Mended]:
    """Find the question's misspelt words, and their corrections among the asker's documents."""

    def perform(world: World) -> Mended:
        if world.knowledge is None:
            return Mended()
        words = world.knowledge.mendings(question, principal=principal)
        find = partial(world.knowledge.retrieve, k=1, principal=principal, mode="keyword", rerank=False)
        return Mended(words=words, sources=tuple(hit.doc_id for word in words.values() for hit in find(word).hits))

    request: dict[str, object] = {"question": question, "principal": principal}
    return Call("spelling", request, Mended, on_a_core(perform), sources=lambda mended: mended.sources)


def chat(
    request: ChatRequest,
    card: ModelCard,
    *,
    job: Job = "model",
    patience: float | None = None,
    on_text: Callable[[str], None] | None = None,
    spare_seconds: float = 0.0,
) -> ChatCall:
    """Call the chat model that has this `job`.

    `patience` is for a model that has a fallback: it has so many seconds to begin, and an outage is not retried.
    """

    async def perform(attempt: Attempt) -> ChatReply:
        return await attempt.world.chat[job].complete(request, attempt.stream if on_text else None, patience=patience)

    again = partial(chat, card=card, job=job, patience=patience, on_text=on_text, spare_seconds=spare_seconds)
    call = ChatCall(
        kind="chat",
        request={"model": card.name, **{name: value for name, value in request if value is not False}},
        returns=ChatReply,
        perform=perform,
        on_text=on_text,
        spare_seconds=spare_seconds,
        guard=None if patience is None else partial(_unless_down, f"The chat model {card.name} ({job})"),
        outbound=(request, again),
        prompt=request,
        card=card,
        job=job,
    )
    return call.within(most_input_tokens(request))


async def _unless_down(name: str, attempt: Attempt, send: Callable[[], Awaitable[ChatReply]]) -> ChatReply:
    """Send through the model's circuit breaker, and make an outage final so that the fallback is asked at once."""
    breaker = attempt.world.breaker
    breaker.check(name)
    try:
        reply = await send()
    except CallError as error:
        if error.code not in DOWN:
            raise
        breaker.record(name, Unavailable(str(error)))
        raise ModelError(str(error), code=error.code, retryable=False, billable=error.billable) from error
    breaker.record(name)
    return reply


def rerank(query: str, texts: Sequence[str]) -> Call[list[float] | None]:
    """Score texts with the cross-encoder. The result is their logits, or None if it does not read the language."""
    return _local("rerank", "reranker", list[float], [query, *texts], lambda model: model.score(query, texts))


def read(question: str, texts: Sequence[str]) -> Call[list[Reading] | None]:
    """Find the reader's best span in each text. The result is None if it does not read the language."""
    return _local("read", "reader", list[Reading], [question, *texts], lambda model: model.read(question, texts))


def entail(pairs: Sequence[tuple[str, str]], job: str = "checker") -> Call[list[Entailment] | None]:
    """Score pairs of a premise and a hypothesis. The result is None if the checker does not read the language."""
    texts = [text for pair in pairs for text in pair]
    return _local("entail", job, list[Entailment], texts, lambda model: model.entail(pairs))


def in_thread(perform: Callable[[World], T]) -> Callable[[Attempt], Any]:
    """Make a `perform` of a blocking function that waits for the store."""
    return lambda attempt: asyncio.to_thread(retried(perform), attempt.world)


def on_a_core(perform: Callable[[World], T]) -> Callable[[Attempt], Any]:
    """Make a `perform` of a blocking function that needs a core, such as a local model."""
    return lambda attempt: cores().run(retried(partial(perform, attempt.world)))


def _local(kind: str, job: str, returns: Any, texts: Sequence[str], use: Callable[[Any], T]) -> Call[T | None]:
    def valid_model(world: World) -> Any:
        model = getattr(world.models, job)
        return model if model.reads("\n".join(texts)) else None

    def prepare(world: World) -> bool:
        if model := valid_model(world):
            model.warm()
        return model is not None

    return Call(
        kind=kind,
        request={"texts": texts},
        returns=returns | None,
        perform=on_a_core(lambda world: use(model) if (model := valid_model(world)) else None),
        prepare=prepare,
    )


def _size(passages: Sequence[Passage]) -> int:
    return sum(map(passage_bytes, passages))
