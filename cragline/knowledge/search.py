"""One search: dense and BM25, fused by rank, checked against the catalogue, and reranked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from cragline.core.documents import Candidate, Passage, SearchResult
from cragline.core.errors import UsageError
from cragline.knowledge import catalogue, keywords
from cragline.knowledge.catalogue import Entry, Vector
from cragline.knowledge.chunking import ranked_text
from cragline.knowledge.duplicates import distinct
from cragline.knowledge.scope import Scope
from cragline.knowledge.store import View
from cragline.knowledge.widening import Widen, widened
from cragline.policies import fusion
from cragline.policies.searching import POOL, RANKING, Searching
from cragline.text.language import is_english

Mode = Literal["hybrid", "dense", "keyword"]

MOST_HITS = 1000
TOPIC_PULL = 0.5
LONGEST_QUERY = 20_000

OTHER_LANGUAGE = (
    "Text in another language was not scored by the English-only {}; "
    "`cragline reindex --multilingual` switches to models that read it."
)
BEHIND = "The index is still catching up with recent changes, so the newest documents may be missing."


def check(query: str, k: int, mode: str, widen: str | None) -> None:
    if not isinstance(query, str) or not query.strip():
        raise UsageError("The query is empty; give some words to search for.")
    if len(query) > LONGEST_QUERY:
        raise UsageError(f"The query has {len(query):,} characters; shorten it to {LONGEST_QUERY:,} or fewer.")
    if not 1 <= k <= MOST_HITS:
        raise UsageError(f"k is {k}; ask for 1 to {MOST_HITS} hits.")
    if mode not in get_args(Mode):
        raise UsageError(f"There is no search mode {mode!r}; use one of {', '.join(get_args(Mode))}.")
    if widen not in (None, *get_args(Widen)):
        raise UsageError(f"Hits cannot widen to {widen!r}; use one of {', '.join(get_args(Widen))}.")


@dataclass
class Search:
    view: View
    query: str
    scope: Scope
    #: Words of the conversation. They lean the first stage towards it; the reranker sees the query alone.
    topic: str = ""
    effort: Searching = RANKING
    #: Each stage's raw scores, by the name that they have in `Passage.scores`.
    stages: dict[str, dict[int, float]] = field(default_factory=dict)
    entries: dict[int, Entry] = field(default_factory=dict)
    #: The models that were kept from text in a language that they do not read.
    withheld: set[str] = field(default_factory=set)

    def run(self, k: int, mode: Mode, *, rerank: bool, widen: Widen | None) -> SearchResult:
        scorers = self._gather(mode, max(self.effort.depth, 2 * k))
        fused = fusion.reciprocal_rank(map(fusion.ranked, self.stages.values()))
        best = (self.entries[chunk] for chunk in fusion.ranked(self._boosted(fused)))
        pool = distinct(best, self.query, max(POOL, self.effort.rerank_depth, k) if rerank else k)
        self._complete(scorers, pool)
        final = self._reranked(pool) if rerank else self._boosted({entry.id: fused[entry.id] for entry in pool})
        self.stages["fused"] = fused
        hits = [self._hit(chunk, final[chunk]) for chunk in fusion.ranked(final)[:k]]
        return SearchResult(
            hits=tuple(self._widened(hits, widen) if widen else hits),
            candidates=tuple(map(self._candidate, fusion.ranked(fused))),
            notes=self._notes(hits),
        )

    def _vector(self) -> Vector:
        vector = self.view.embed_query(self.query)
        if self.topic:
            vector = vector + TOPIC_PULL * self.view.embed_query(self.topic)
            vector /= np.linalg.norm(vector)
        return vector

    def _terms(self) -> keywords.Terms:
        leaning = {term: weight * TOPIC_PULL / 2 for term, weight in keywords.query_terms(self.topic).items()}
        return leaning | keywords.query_terms(self.query)

    def _gather(self, mode: Mode, depth: int) -> dict[str, Callable[[Entry], float]]:
        """Fills the first stages with their best chunks. Gives, for each, how it scores the other's chunks."""
        follower, found = self.view.follower, {}
        scorers: dict[str, Callable[[Entry], float]] = {}
        if mode != "keyword" and self._may("embedder", self.query):
            vector = self._vector()
            found["dense"] = follower.nearest(vector, self.scope, depth, self.effort.ef)
            scorers["dense"] = lambda entry: float(entry.vector @ vector)
        if mode != "dense" or not found:
            matches = follower.matching(self._terms(), self.scope, depth, also=found.get("dense", ()))
            found["bm25"] = {chunk: matches[chunk] for chunk in fusion.ranked(matches)[:depth]}
            scorers["bm25"] = lambda entry: matches.get(entry.id, 0.0)
        with self.view.database.read() as connection:
            self.entries = catalogue.admitted(connection, set().union(*found.values()), self.scope)
        for stage, scores in found.items():
            self.stages[stage] = {
                chunk: score
                for chunk, score in scores.items()
                if chunk in self.entries and self._counts(stage, self.entries[chunk])
            }
        return scorers

    def _complete(self, scorers: Mapping[str, Callable[[Entry], float]], pool: list[Entry]) -> None:
        """Give the pool the scores that it lacks from the stage that did not put it forward."""
        for stage, score in scorers.items():
            scores = self.stages[stage]
            scores |= {e.id: score(e) for e in pool if e.id not in scores and self._counts(stage, e)}

    def _reranked(self, pool: list[Entry]) -> dict[int, float]:
        """The reranker reads the most promising chunks. Each of the rest counts as the worst that it read."""
        votes = [{e.id: scores[e.id] for e in pool if e.id in scores} for scores in self.stages.values()]
        promise = self._boosted(fusion.standardised(votes))
        readable = [chunk for chunk in fusion.ranked(promise) if self._may("reranker", self.entries[chunk])]
        if not (readable and self._may("reranker", self.query)):
            return promise
        reranker, texts = self.view.models.reranker, [_text(self.entries[chunk]) for chunk in readable]
        asked = reranker.count_tokens(self.query)
        costs = (asked + reranker.count_tokens(text) for text in texts)
        # The sections of a manual share headings and words, so among them a lead in the first stage says little.
        effort = self.effort.thorough() if self.entries[readable[0]].passage.headings else self.effort
        read = effort.to_rerank([promise[chunk] for chunk in readable], costs)
        logits = self.stages["rerank"] = dict(zip(readable, reranker.score(self.query, texts[:read]), strict=False))
        return self._boosted(fusion.standardised([*votes, dict.fromkeys(readable, min(logits.values())) | logits]))

    def _boosted(self, scores: dict[int, float]) -> dict[int, float]:
        """Both models take `ERR_4417` for `ERR_4471`, so chunks with the query's identifiers as typed go first."""
        if not scores or "bm25" not in self.stages or not (wanted := keywords.identifiers(self.query)):
            return scores
        lead = 2 * (max(scores.values()) - min(scores.values())) or 1.0
        exact = {chunk for chunk in scores if keywords.mentions(_text(self.entries[chunk]), wanted)}
        return {chunk: score + lead * (chunk in exact) for chunk, score in scores.items()}

    def _counts(self, stage: str, entry: Entry) -> bool:
        return stage != "dense" or self._may("embedder", entry)

    def _may(self, role: Literal["embedder", "reranker"], subject: str | Entry) -> bool:
        if isinstance(subject, Entry) and subject.english:
            return True
        if getattr(self.view.models, role).reads(_text(subject) if isinstance(subject, Entry) else subject):
            return True
        self.withheld.add(role)
        return False

    def _hit(self, chunk: int, score: float) -> Passage:
        return self.entries[chunk].passage.replace(score=score, scores=self._scores(chunk))

    def _widened(self, hits: list[Passage], widen: Widen) -> list[Passage]:
        found = [(hit, self.entries[int(hit.id)]) for hit in hits]
        with self.view.database.read() as connection:
            return widened(connection, found, widen, self.view.follower.generation.id)

    def _candidate(self, chunk: int) -> Candidate:
        return Candidate(id=str(chunk), doc_id=self.entries[chunk].doc_id, scores=self._scores(chunk))

    def _scores(self, chunk: int) -> dict[str, float]:
        return {stage: scores[chunk] for stage, scores in self.stages.items() if chunk in scores}

    def _notes(self, hits: list[Passage]) -> tuple[str, ...]:
        """One foreign file among the candidates is no reason for a note under every English answer."""
        all_english = hits and is_english(self.query) and all(self.entries[int(hit.id)].english for hit in hits)
        withheld = "" if all_english else " and ".join(sorted(self.withheld))
        language = [OTHER_LANGUAGE.format(withheld)] if withheld else []
        return (*language, *([] if self.view.current else [BEHIND]))


def _text(entry: Entry) -> str:
    return ranked_text(entry.passage)
