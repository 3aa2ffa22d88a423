"""retrieve: one round of searches, in parallel, under the asker's rights. For a writer, the hits are made whole."""

from collections.abc import Sequence
from dataclasses import replace

from cragline.core.budget import Spend
from cragline.core.documents import Passage
from cragline.core.errors import CallError, InvalidArguments, NotFound
from cragline.graph import quoting
from cragline.graph.endings import unanswered
from cragline.graph.extensions import graded_by, kept_by
from cragline.graph.extent import Extent
from cragline.graph.settings import Settings
from cragline.graph.tags import Request
from cragline.graph.turn import Ending, Outcome, Turn
from cragline.graph.visit import Node, Visit, is_from_a_hook, unless_it_fails
from cragline.knowledge.chunking import ranked_text
from cragline.policies.grading import Grading, best_logit, in_order, is_unjudged, relevance, standing, with_relevance
from cragline.policies.searching import RANKING, Searching
from cragline.runtime import calls, reading
from cragline.runtime.call import Call
from cragline.runtime.gate import Step
from cragline.text.language import is_english
from cragline.text.question_forms import is_personal

#: The nodes of a round of searching.
SEARCHING = ("retrieve", "grade", "rewrite")
#: What a query other than the question may add.
HITS_OF_A_REWRITE = 4
#: Passages grow to this share of the tokens left or of the window, counted in bytes. The rest is kept for the check.
SHARE_FOR_SOURCES, MOST_SOURCE_BYTES = 0.65, 100_000
#: Of prose in any script, at least.
BYTES_A_TOKEN = 3


async def retrieve(turn: Turn, step: Visit) -> Turn:
    step.charge(Spend(iterations=1))
    was, results = turn, await _search(turn, step)
    turn = turn.with_search(is_unranked=_is_unranked(turn, results))
    for note in (note for result in results for note in result.notes):
        turn = turn.cut(note)
    if left_out := sum(result.left_out for result in results):
        turn = turn.cut(f"{left_out} passages were not read, to fit max_bytes.")
    turn = turn.with_search(new=0)
    turn = quoting.with_hits(turn, {query: result.hits for query, result in zip(turn.queries, results, strict=True)})
    for query, result in zip(turn.queries, results, strict=True):
        if turn.search.is_unranked:
            turn = _inserted(turn, result.hits)
        elif turn.model and query != turn.question:
            turn = _credited(turn, result.hits)
        else:
            turn = await _added(turn, step, query, result.hits)
    turn = await (_made_whole(turn, step) if turn.model else quoting.with_wholes(turn, step))
    if left_out and not (turn.found or turn.has_results):
        return turn.ended(Ending("out_of_budget", "max_bytes"), "no hits")
    if _needs_translating(turn, step):
        return after_round(turn, turn).but(grade="incorrect").with_search(new=1).because("no hits in this language")
    return to_grade(after_round(turn, turn).because(f"{turn.search.new} new passages"), was, step)


def _needs_translating(turn: Turn, step: Step) -> bool:
    """A question in another language may share no word with the documents that answer it. The model mends that."""
    may_reword = turn.model and turn.opening.setup.has_documents and step.iterations_left and not turn.search.searched
    return bool(may_reword) and not (turn.found or turn.has_results or is_english(turn.question))


async def if_it_can(node: Node, turn: Turn, step: Visit) -> Turn:
    """One node of a further search. The run could answer without that search, so if it fails, the run still does."""
    try:
        with step.sparing():
            return await node(turn, step)
    except CallError as error:
        is_insisting = step.visit > turn.settings.budget.max_iterations  # a node may ask for ever
        if is_from_a_hook(error) or is_insisting or not turn.evidence:
            raise
        turn = (
            after_round(turn, turn).with_search(new=0).cut(f"A further search was given up, because of {error.code}.")
        )
        return turn.but(outcome=Outcome(str(error), to="generate"))


def after_round(turn: Turn, was: Turn) -> Turn:
    """The queries that `was` had count as searched, and what was set for that round alone is cleared."""
    searched = (*was.search.searched, *was.queries)
    return turn.but(queries=()).with_search(searched=searched, is_due=False, requests=(), hopping=False, spare_hits=0)


def to_grade(turn: Turn, was: Turn, step: Visit) -> Turn:
    """Apply the application's policies to what is on its way to be graded: those on evidence, then on the grade."""
    found = kept_by(step.policies, turn.question, turn.found) if turn.found else ()
    if not (found or turn.has_results):
        return unanswered(
            turn, Ending("abstained", "no_hits"), "the evidence policy kept nothing" if turn.found else "no hits"
        )
    if not step.policies:
        return turn
    own_grade = graded_by(step.policies, turn.question, found) if found else None
    dropped = {passage.id for passage in turn.found} - {passage.id for passage in found}
    if dropped & {passage.id for passage in was.found}:
        turn = to_grade_afresh(turn, was, found)
    else:
        turn = turn.but(found=found).with_search(new=turn.search.new - len(dropped))
    notes = {**turn.outcome.notes, "kept": len(found), "grade": own_grade}
    return turn.with_search(own_grade=own_grade).because(turn.outcome.why, **notes)


def to_grade_afresh(turn: Turn, was: Turn, found: tuple[Passage, ...]) -> Turn:
    """Forget what an earlier round kept or drafted, which may rest on a passage that is gone."""
    if gone := {passage.id for passage in was.found} - {passage.id for passage in found}:
        drafts = (draft for draft in turn.drafts if gone.isdisjoint(kept.passage.id for kept in draft.evidence))
        turn = turn.but(drafts=tuple(drafts)).with_search(is_further=False)
    return turn.but(found=found, evidence=()).with_search(new=len(found), extracts={})


async def with_logits(step: Step, hits: Sequence[Passage], name: str, against: str) -> Sequence[Passage]:
    """Unchanged, where the reranker does not read the language."""
    logits = await step.call(calls.rerank(against, [ranked_text(hit) for hit in hits])) if hits else None
    if logits is None:
        return hits
    return [hit.replace(scores={**hit.scores, name: logit}) for hit, logit in zip(hits, logits, strict=True)]


async def scored(turn: Turn, step: Step, passages: Sequence[Passage]) -> Sequence[Passage]:
    """The first `k` passages with their `relevance`, for a run that skipped the reranker and needs it after all."""
    if not turn.search.is_unranked:
        return passages
    return await with_logits(step, passages[: turn.settings.k], "relevance", turn.question)


def room(step: Step, shares: int = 1) -> int:
    """The bytes that each of so many calls may bring in."""
    return min(calls.SEARCH_BYTES, step.bytes_left // shares)


async def _search(turn: Turn, step: Step) -> list[calls.Found]:
    """The question goes first if it may be searched for unranked, since the other queries then follow suit."""
    queries, max_bytes, first = turn.queries, room(step, len(turn.queries) or 1), []
    if _may_go_unranked(turn, step):
        wide = {"breadth": turn.settings.search.breadth, "room": _prose_bytes(turn, step)}
        first = [await step.call(_call(turn, queries[0], max_bytes, **wide))]
        turn, queries = turn.with_search(is_unranked=first[0].is_unranked), queries[1:]
    results = await step.gather([_call(turn, query, max_bytes) for query in queries])
    if failure := next((result for result in results if isinstance(result, CallError)), None):
        raise failure
    return [*first, *(result for result in results if not isinstance(result, CallError))]


def _call(turn: Turn, query: str, max_bytes: int, **options: int) -> Call[calls.Found]:
    # What the writer has asked for has cost a chat call already, and few of its hits are kept.
    for_a_writer = turn.search.is_further or not turn.search.is_unranked
    return calls.search(
        query,
        k=_hits(turn, query) + turn.search.spare_hits,
        # A quotation is graded against the question, so reranking against another query would be thrown away.
        rerank=for_a_writer if turn.model else quoting.is_wording(turn, query),
        topic="" if turn.search.hopping and (query != turn.question or turn.model is None) else turn.search.topic,
        principal=turn.principal,
        where=turn.where,
        effort=_effort(turn, query),
        max_bytes=max_bytes,
        **({"plain": True} if turn.model and query == turn.question else {}),
        **options,
    )


def _may_go_unranked(turn: Turn, step: Step) -> bool:
    """Only a writer's first search, and not if an extension or one of the application's limits needs scores."""
    settings, usual = turn.settings, Grading()
    if not (turn.model and settings.search.breadth and turn.queries[:1] == (turn.question,)):
        return False
    is_limited = (settings.grading.passages, settings.grading.sentences) != (usual.passages, usual.sentences)
    is_limited |= settings.k != Settings.model_fields["k"].default or room(step) < _prose_bytes(turn, step)
    return not (is_limited or turn.found or turn.opening.setup.extensions)


def _is_unranked(turn: Turn, results: Sequence[calls.Found]) -> bool:
    return any(result.is_unranked for result in results) or (turn.search.is_unranked and bool(turn.found))


def _effort(turn: Turn, query: str) -> Searching:
    """A writer gets the very ranking that `Knowledge.search` gives, unless the application has set its own limit."""
    effort = turn.settings.search
    if turn.model is None:
        is_look_up = turn.search.hops <= 1 and not (turn.search.hopping or is_personal(turn.question))
        return effort if is_look_up else effort.thorough()
    if query != turn.question:
        # Nearly all the hits for other words are kept, so the reranker is there only to grade them.
        return effort.glancing() if turn.search.reworded and not turn.search.is_further else effort
    is_chosen = effort.rerank_tokens != Searching().rerank_tokens
    return effort.thorough().replace(rerank_tokens=(effort if is_chosen else RANKING).rerank_tokens)


def _hits(turn: Turn, query: str) -> int:
    is_asked = query == turn.question or quoting.is_wording(turn, query)
    return turn.settings.k if is_asked else min(turn.settings.k, HITS_OF_A_REWRITE)


async def _added(turn: Turn, step: Step, query: str, hits: Sequence[Passage]) -> Turn:
    """With the new hits, and the reranker's logits: `relevance` against the question, `hop` against a hop's query."""
    if quoting.is_wording(turn, query):
        return turn  # these were added together
    found = {passage.id: passage for passage in turn.found}
    new: Sequence[Passage] = [hit for hit in hits if hit.id not in found or is_unjudged(found[hit.id])]
    new = new[: _hits(turn, query)]
    if query == turn.question:
        new = with_relevance(new)
    else:
        new = await with_logits(step, new, "relevance", turn.question)
        new = await with_logits(step, new, "hop", query) if turn.search.hopping else new
    return turn.but(found=tuple((found | {hit.id: hit for hit in new}).values())).with_search(
        new=turn.search.new + len(new)
    )


def _credited(turn: Turn, hits: Sequence[Passage]) -> Turn:
    """The hits of another query are graded against that query, even those that had been found before."""
    found, added = {passage.id: passage for passage in turn.found}, 0
    floor = min(map(relevance, turn.found), default=0.0)
    for hit in with_relevance(hits):
        old = next((passage for passage in found.values() if _holds(passage, hit)), None)
        if old is None and added == min(turn.settings.k, HITS_OF_A_REWRITE):
            break
        added += old is None
        scores = {name: score for name, score in (old or hit).scores.items() if old or name != "stand_in"}
        if "relevance" in hit.scores:
            hop = max(relevance(hit), best_logit(old)) if old else relevance(hit)
            scores |= {"relevance": relevance(old) if old else min(floor, hop), "hop": hop, "reworded": hop}
        if "dense" in hit.scores:
            scores["dense"] = max(hit.scores["dense"], scores.get("dense", 0.0))
        found[(old or hit).id] = (old or hit).replace(scores=scores)
    return turn.but(found=tuple(found.values())).with_search(new=turn.search.new + added)


def _inserted(turn: Turn, hits: Sequence[Passage]) -> Turn:
    """Among unranked passages, a later query's hits go after the first few, since the last may find no room."""
    new = [hit for hit in hits if not any(_holds(passage, hit) for passage in turn.found)]
    if turn.search.searched and not (turn.search.reworded or turn.search.is_further):
        # A hop's query is made of a passage's words, so a cosine with it says nothing about the question.
        new = [hit.replace(scores={"fused": hit.score}) for hit in new]
    at = turn.settings.k // 2 if turn.search.is_further else turn.settings.k
    return turn.but(found=(*turn.found[:at], *new, *turn.found[at:])).with_search(new=turn.search.new + len(new))


def _holds(passage: Passage, hit: Passage) -> bool:
    is_around = passage.start <= hit.start and hit.end <= passage.end and hit.text in passage.text
    return passage.id == hit.id or (passage.doc_id == hit.doc_id and is_around)


async def _made_whole(turn: Turn, step: Step) -> Turn:
    """Lists, code blocks and tables become whole, and so do the files that the asker or the writer has named."""
    assert turn.model
    if not turn.opening.setup.has_documents:
        return turn
    for request in turn.search.requests:
        turn = await (_queried if request.kind == "sql" else _read_whole)(turn, step, request)
    given = in_order(turn.found) if turn.found else []
    size = sum(len(passage.text.encode()) for passage in given)
    most = min(_source_bytes(turn, step), size + room(step))
    question = "" if turn.search.searched else turn.asked
    # Unranked passages after the first `k` only fill the room that is left.
    spare = min(_prose_bytes(turn, step), size + room(step)) - most
    spares = {"required": turn.settings.k, "spare_bytes": spare} if turn.search.is_unranked else {}
    call = reading.wholes(
        given, question=question, principal=turn.principal, where=turn.where, max_bytes=most, **spares
    )
    return _with_wholes(turn, wholes) if (wholes := await unless_it_fails(step.call(call))) else turn


def _source_bytes(turn: Turn, step: Step, bytes_a_token: int = 1) -> int:
    """The room for sources. The budget reserves a token for each byte, whatever the window will hold."""
    assert turn.model
    tokens = min(turn.settings.budget.max_tokens - step.spent.tokens, turn.model.window * bytes_a_token)
    return max(min(int(tokens * SHARE_FOR_SOURCES) - len(turn.settings.instructions), MOST_SOURCE_BYTES), 0)


def _prose_bytes(turn: Turn, step: Step) -> int:
    """The room for passages that can be done without, by an estimate. Ollama's window is kept by the worst case."""
    assert turn.model
    return _source_bytes(turn, step, 1 if turn.model.name.startswith("ollama:") else BYTES_A_TOKEN)


def _with_wholes(turn: Turn, wholes: reading.Wholes) -> Turn:
    """The search's own order is kept, after the files that were named."""
    named = turn.search.extent.named.union(wholes.named)
    places = {passage.id: at for at, passage in enumerate(turn.found)}
    others = [hit for hit in wholes.hits if hit.doc_id not in named]
    others.sort(
        key=lambda hit: min((places.get(given, 0) for given in wholes.covers.get(hit.id, ())), default=len(places))
    )
    found = (*_lifted(turn, [hit for hit in wholes.hits if hit.doc_id in named]), *others)
    passages: dict[str, frozenset[str]] = {}
    for hit in found:
        passages[hit.doc_id] = passages.get(hit.doc_id, frozenset()) | {hit.id}
    extent = Extent(wholes.parts, wholes.tables, wholes.shares, passages, named)
    return turn.but(found=found).with_search(extent=extent, new=max(turn.search.new, len(wholes.named)))


def _lifted(turn: Turn, passages: Sequence[Passage]) -> list[Passage]:
    """Ranked above all that a search found, in the order given."""
    if not any("relevance" in passage.scores for passage in turn.found):
        return list(passages)
    place = {"relevance": min(map(relevance, turn.found)), "lifted": max(map(standing, turn.found)) + 1}
    return [passage.replace(scores={**place, **passage.scores, "lifted": place["lifted"]}) for passage in passages]


async def _read_whole(turn: Turn, step: Step, request: Request) -> Turn:
    """It takes the place of the weaker half of what was found, which the writer has seen and found wanting."""
    most = min(_source_bytes(turn, step), room(step))
    whole = await step.call(reading.document(request.text, principal=turn.principal, where=turn.where, max_bytes=most))
    others = [passage for passage in in_order(turn.found) if passage.doc_id != request.text][: turn.settings.k // 2]
    extent = replace(turn.search.extent, named=turn.search.extent.named | {request.text})
    return (
        turn.but(found=(*_lifted(turn, whole.hits), *others)).with_search(extent=extent, new=1) if whole.hits else turn
    )


async def _queried(turn: Turn, step: Step, request: Request) -> Turn:
    """The result is a source. The writer hears of a faulty query, and can mend it."""
    tables = [passage for passage in turn.found if passage.id in turn.search.extent.tables]
    named = (one for one in tables if turn.search.extent.tables[one.id].partition("(")[0].strip('"') in request.text)
    if (table := next(named, tables[0] if tables else None)) is None:
        return turn
    most = min(_source_bytes(turn, step) // 2, room(step))
    try:
        call = reading.table_query(table, request.text, principal=turn.principal, where=turn.where, max_bytes=most)
        result = await step.call(call)
    except (InvalidArguments, NotFound) as error:
        return turn.with_search(new=1, query_fault=f"The query {request.text} failed: {error}")
    others = [passage for passage in in_order(turn.found) if passage.id != result.id]
    kept = {passage.id: passage for passage in (table, *others[: turn.settings.k // 2])}
    return turn.but(found=(*_lifted(turn, [result]), *kept.values())).with_search(new=1, query_fault="")
