"""A turn's scores. They are kept apart, and one that does not apply to the turn is left out.

An application's own node supplies the ranking for `final_recall` as the note `ranked`, a list of passage ids.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from statistics import fmean
from typing import Any, SupportsFloat

from cragline.core.answer import Citation
from cragline.core.documents import Passage
from cragline.core.errors import UsageError
from cragline.evals import metrics
from cragline.evals.calibration.labels import Labelled
from cragline.evals.datasets import REFUSALS
from cragline.evals.expectations import matched, misstated
from cragline.evals.judging import Supports
from cragline.evals.observed import Observed, named, says
from cragline.evals.scenario import Expect
from cragline.knowledge.chunking import ranked_text
from cragline.models.local import Models
from cragline.runtime.trace import Trace

#: A score of the user's own, from 0 to 1, or None where it does not apply.
Scorer = Callable[[Trace, Expect], float | None]
Scores = Iterator[tuple[str, float | None]]

BY_CHECKER = ("faithfulness", "citation_precision", "citation_recall")
BY_RERANKER = ("answer_relevance", "context_relevance")


def scored(
    seen: Observed, models: Models, supports: Supports, scorers: Mapping[str, Scorer], cutoff: int
) -> dict[str, float]:
    own = ((name, _number(name, scorer(seen.trace, seen.expect))) for name, scorer in scorers.items())
    scores = (*_retrieval(seen, cutoff), *_context(seen), *_outcome(seen), *_grounding(seen, supports))
    return {name: float(score) for name, score in (*scores, *_relevance(seen, models), *own) if score is not None}


def _number(name: str, score: Any) -> float | None:
    """NaN is under no threshold, so it would pass them all."""
    if score is None or (isinstance(score, SupportsFloat) and math.isfinite(score)):
        return None if score is None else float(score)
    raise UsageError(f"The scorer {name} gave {score!r:.40}; have it return a number from 0 to 1, or None.")


def _retrieval(seen: Observed, k: int) -> Scores:
    tools = {card.name for card in seen.trace.opening.setup.tools}
    gold = {name: grade for name, grade in seen.expect.gold.items() if name not in tools}
    found, final = (
        list(dict.fromkeys(named(one.doc_id, gold) for one in passages if one.kind == "document"))
        for passages in (seen.passages, seen.ranking)
    )
    if gold:
        yield f"final_recall@{k}", metrics.recall(final, gold, k)
        for measure in (metrics.recall, metrics.hit_rate, metrics.mrr, metrics.ndcg):
            yield f"{measure.__name__}@{k}", measure(found, gold, k)


def _context(seen: Observed) -> Scores:
    """A refusal before any writing had no answer in its context. No source holds a "yes" or a "no"."""
    facts, sources = seen.expect.facts, seen.prompted
    answers = tuple(one for one in seen.expect.answers if one.casefold().rstrip(".") not in ("yes", "no"))
    if (facts or answers) and seen.trace.opening.setup.model and (sources or seen.answer.status != "answered"):
        has_answer = not answers or any(map(Labelled(text="", answers=answers).accepts, sources or ()))
        yield "answer_in_context", has_answer and all(says("\n".join(sources or ()), fact) for fact in facts)


def _outcome(seen: Observed) -> Scores:
    expect, answer, question = seen.expect, seen.answer, seen.trace.opening.question
    if expect.facts or expect.answers:  # a refusal may happen to hold the words
        ended_well = not expect.status or answer.status in expect.status
        yield "correctness", ended_well and not any(misstated(answer.text, expect, question))
    refuses = answer.status in REFUSALS
    should_refuse = "answered" not in expect.status and not set(expect.status).isdisjoint(REFUSALS)
    wanted_more = not expect.reason and (expect.gold or any(misstated(answer.text, expect.replace(never=()), question)))
    if refuses and (expect.status or wanted_more):
        yield "refusal_precision", should_refuse or answer.status in expect.status
    if should_refuse:
        yield "refusal_recall", refuses
    if expect.effects:
        yield "effect_completion", matched(expect.effects, seen.writes.landed) / len(expect.effects)


def _grounding(seen: Observed, supports: Supports) -> Scores:
    """Citation precision and recall are as in ALCE: a citation counts if it is enough alone, or is needed."""
    cited = {citation.n: _passage_of(citation, seen.passages) for citation in seen.answer.citations}

    def rules(claim: str, evidence: Sequence[Passage]) -> bool | None:
        return supports(claim, evidence, seen.trace.opening.question) if evidence else False

    @cache
    def holds(claim: str, markers: frozenset[int]) -> bool | None:
        return rules(claim, [cited[n] for n in sorted(markers)])

    faithful, recalled, precise = [], [], []
    for claim in seen.answer.claims:
        markers = frozenset(claim.citations)
        if not markers and rules(claim.text, seen.given):  # such a source is never cited
            faithful.append(True)
            continue
        if (backed := holds(claim.text, markers)) is None:
            continue
        recalled.append(backed)
        faithful.append(bool(backed or rules(claim.text, [*seen.context, *seen.given])))
        for n in markers:
            precise.append(backed and bool(holds(claim.text, frozenset([n])) or not holds(claim.text, markers - {n})))
    for name, marks in zip(BY_CHECKER, (faithful, precise, recalled), strict=True):
        yield name, fmean(marks) if marks else None


def _passage_of(citation: Citation, passages: Sequence[Passage]) -> Passage:
    """A quote alone may lack its subject, or its table's headings."""
    alone = Passage(id=str(citation.n), doc_id=citation.doc_id, text=citation.quote, start=0, end=len(citation.quote))
    return next((one for one in passages if one.doc_id == citation.doc_id and says(one.text, citation.quote)), alone)


def _relevance(seen: Observed, models: Models) -> Scores:
    searches = seen.calls("search")
    if not searches or not models.reranker.reads(question := str(searches[0].request["query"])):
        return
    if seen.answer.claims:
        [logit] = models.reranker.score(question, [" ".join(claim.text for claim in seen.answer.claims)])
        yield "answer_relevance", 1 / (1 + math.exp(-logit))
    if context := [ranked_text(one) for one in seen.context if seen.answer.claims and one.kind != "tool"]:
        yield "context_relevance", fmean(logit > 0 for logit in models.reranker.score(question, context))
