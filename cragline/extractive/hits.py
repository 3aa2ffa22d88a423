"""What quoting keeps in a passage's scores: how it did in each search of a message, and what it follows on from."""

import math
from collections.abc import Mapping, Sequence

from cragline.core.documents import Passage
from cragline.core.record import digest
from cragline.policies.grading import is_unjudged, relevance, with_relevance
from cragline.text.messages import asks
from cragline.text.question_forms import is_personal

#: The reranker's logits, and the search's standard scores, by which a passage may trail the best and still be read.
TRAILING_LOGITS, TRAILING_SCORES = 2.0, 0.4
MOST_READ = 3
#: The standard scores by which a passage may trail the best, for the search to be said to hardly tell them apart.
NEARLY = 0.8
#: In words.
THIN = 35

#: What a wording counts for that is less likely to hold all that matters: the question without the asker's situation,
#: or with what a front end has wrapped around it.
LESSER = 0.5

_OWN = ("relevance", "lead", "stand_in", "dense")


def judged(hits: Sequence[Passage]) -> list[Passage]:
    """One search's hits, each with its `relevance`, and its `lead` in score over the best of the others."""
    return _with_leads(with_relevance(hits))


def of_message(message: str, searches: Mapping[str, Sequence[Passage]]) -> list[Passage]:
    """The hits for each wording of a message, as one list. With several questions, each one's scores are kept apart."""
    if len(asks(message)) == 1:
        return _fused(message, searches)
    known: dict[str, Passage] = {}
    for wording, hits in searches.items():
        for hit in judged(hits):
            own = {_named(name, wording): hit.scores[name] for name in _OWN if name in hit.scores}
            known[hit.id] = _scored(known.get(hit.id, hit), own)
    return [*known.values()]


def found_by(passages: Sequence[Passage], wording: str) -> list[Passage]:
    """The hits for one of several questions, with its scores. What no first search found belongs to each of them."""

    def scored_for_it(passage: Passage) -> Passage:
        own = {name: passage.scores[key] for name in _OWN if (key := _named(name, wording)) in passage.scores}
        return passage.replace(scores=own)

    own = [scored_for_it(passage) for passage in passages if _named("lead", wording) in passage.scores]
    return [*own, *(passage for passage in passages if "lead" not in passage.scores)] if own else []


def best_first(passages: Sequence[Passage]) -> list[Passage]:
    """By their best lead in any search. What no first search found goes by the reranker."""
    best = max(map(relevance, passages), default=0.0)

    def lead(passage: Passage) -> float:
        leads = (score for name, score in passage.scores.items() if name.startswith("lead"))
        return max(leads, default=(relevance(passage) - best) / 4)

    return sorted(without_sequels(passages), key=lead, reverse=True)


def worth_reading(passages: Sequence[Passage]) -> list[Passage]:
    """The search's first passage that is no table, the reranker's, and one that both put close behind."""
    prose = [passage for passage in best_first(passages) if passage.layout != "table"]
    if not prose:
        return []
    top = max(prose, key=relevance)
    close = (
        passage
        for passage in prose
        if relevance(passage) >= relevance(top) - TRAILING_LOGITS
        and passage.scores.get("lead", 0.0) >= -TRAILING_SCORES
        and not is_unjudged(passage)
    )
    return list({passage.id: passage for passage in (prose[0], top, *close)}.values())[:MOST_READ]


def introducing(passages: Sequence[Passage]) -> list[Passage]:
    """The best of the leading passages that has several subsections, if there is one."""
    leading = (passage for passage in best_first(passages)[:MOST_READ] if passage.scores.get("lead", 0.0) > -NEARLY)
    return [passage for passage in leading if len(sequels(passage, passages)) > 2][:1]


def overlap(passage: Passage, other: Passage) -> bool:
    """Whether they share text, as two hits do that have grown to the same list. A retriever's may all begin at 0."""
    is_shared = passage.start < other.end and other.start < passage.end and passage.start + other.start > 0
    return passage.id == other.id or (passage.doc_id == other.doc_id and is_shared)


def as_sequel(piece: Passage, passage: Passage) -> Passage:
    """Mark text that was read only because it goes on from `passage`: on the next page, in a table or a subsection."""
    return piece.replace(scores={"follows": passage.start, "relevance": relevance(passage) - 8, "stand_in": 0.0})


def sequels(passage: Passage, passages: Sequence[Passage]) -> list[Passage]:
    return [
        other for other in passages if (other.doc_id, other.scores.get("follows")) == (passage.doc_id, passage.start)
    ]


def is_sequel(passage: Passage) -> bool:
    return "follows" in passage.scores


def without_sequels(passages: Sequence[Passage]) -> list[Passage]:
    return [passage for passage in passages if not is_sequel(passage)]


def _fused(message: str, searches: Mapping[str, Sequence[Passage]]) -> list[Passage]:
    """Ordered by the weighted mean of their scores. Each has the best logit and cosine that any wording gave it."""
    searches = {wording: with_relevance(hits) for wording, hits in searches.items() if hits}
    weights = {wording: 1.0 if (wording == message) == is_personal(message) else LESSER for wording in searches}

    def fused(hit: Passage) -> Passage:
        own = {wording: next((twin for twin in hits if twin.id == hit.id), None) for wording, hits in searches.items()}
        score = sum(weights[wording] * (twin or searches[wording][-1]).score for wording, twin in own.items())
        best = max(filter(None, own.values()), key=lambda twin: (not is_unjudged(twin), relevance(twin)))
        cosines = [twin.scores["dense"] for twin in own.values() if twin and "dense" in twin.scores]
        return _scored(best, {"dense": max(cosines)} if cosines else {}).replace(score=score / sum(weights.values()))

    every = {hit.id: hit for hits in searches.values() for hit in hits}.values()
    return _with_leads(sorted(map(fused, every), key=lambda hit: -hit.score))


def _with_leads(hits: Sequence[Passage]) -> list[Passage]:
    scores = {hit.id: _promise(hit) for hit in hits}

    def lead(hit: Passage) -> float:
        others = (score for other, score in scores.items() if other != hit.id)
        return scores[hit.id] - max(others, default=scores[hit.id] - 1)

    return [_scored(hit, {"lead": lead(hit)}) for hit in hits]


def _promise(hit: Passage) -> float:
    """Its score, less something if it is thin. The models rank such a passage by its headings, and it says little."""
    return hit.score + min(math.log((len(hit.text.split()) + 5) / (THIN + 5)), 0) / 2


def _scored(passage: Passage, scores: dict[str, float]) -> Passage:
    return passage.replace(scores={**passage.scores, **scores})


def _named(score: str, wording: str) -> str:
    return f"{score} {digest(wording)[:6]}"
