"""What a run with no chat model does with a round's hits: it joins those of a message, and makes the best whole."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from cragline.core.documents import Passage
from cragline.core.errors import CallError
from cragline.extractive import hits
from cragline.graph.turn import Turn
from cragline.graph.visit import unless_it_fails
from cragline.policies.fusion import updated
from cragline.policies.grading import is_unjudged
from cragline.runtime import reading
from cragline.runtime.gate import Step
from cragline.text.messages import asks, wordings

#: How many passages are, for each question, made whole, and the bytes that each may gain.
MOST_GROWN, GROWTH_BYTES = 3, 3000


def is_wording(turn: Turn, query: str) -> bool:
    """Whether the query is the message or a question in it, so that its hits are graded against that query."""
    return turn.model is None and query in wordings(turn.question)


def with_hits(turn: Turn, searches: Mapping[str, Sequence[Passage]]) -> Turn:
    """With the hits of those of the searches that were for a wording of the message."""
    own = {query: found[: turn.settings.k] for query, found in searches.items() if is_wording(turn, query)}
    known = {passage.id: passage for passage in turn.found}
    new = [hit for hit in hits.of_message(turn.question, own) if hit.id not in known or is_unjudged(known[hit.id])]
    return turn.but(found=updated(turn.found, new)).with_search(new=turn.search.new + len(new))


async def with_wholes(turn: Turn, step: Step) -> Turn:
    """The best passages grow to whole lists and code blocks. Each grows alone, so that it keeps its own scores."""
    if not turn.opening.setup.has_documents:
        return turn
    found = {passage.id: passage for passage in turn.found}
    leading = hits.best_first(turn.found)[: MOST_GROWN * len(asks(turn.question))]
    for passage in filter(_may_be_cut, leading):
        most = len(passage.text.encode()) + min(GROWTH_BYTES, step.bytes_left)
        call = reading.with_outline(passage, principal=turn.principal, where=turn.where, max_bytes=most)
        grown = await unless_it_fails(step.call(call))
        for piece in grown.hits if grown else ():
            if piece.id == passage.id:
                found[piece.id] = piece
            elif piece.start > passage.start:
                found[piece.id] = hits.as_sequel(piece, found[passage.id])
    return turn.but(found=tuple(found.values()))


async def joined(turn: Turn, step: Step, passages: Sequence[Passage]) -> Passage | None:
    """Return passages that follow each other in a document as one, or None if they cannot be read so."""
    with suppress(CallError):
        read = await step.call(reading.joined(passages, principal=turn.principal, where=turn.where))
        return read.hits[0] if len(read.hits) == 1 else None
    return None


def _may_be_cut(passage: Passage) -> bool:
    """A run of plain sentences under no heading has nothing to grow to, and rows are found one by one."""
    has_structure = bool(passage.headings) or "\n" in passage.text or passage.text.endswith(":")
    is_stored = "fused" in passage.scores  # what a tool or the application's own retriever gave cannot be read on from
    return is_stored and passage.layout != "table" and has_structure
