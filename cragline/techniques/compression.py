"""Context compression: the sentences that are likeliest to answer, for their length, up to a share of the tokens.

Sentences are kept whole or not at all, so citations stay exact, and claims are still checked against whole passages.
What tools gave is left as it is.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

from pydantic import Field

from cragline.core.documents import Excerpt
from cragline.core.signals import Reading
from cragline.extending import Evidence, Step, Technique, Turn, node, read, rerank
from cragline.policies.calibration import clamp
from cragline.policies.grading import standing
from cragline.policies.tokens import likely_tokens
from cragline.techniques.origins import evidence_by_origin
from cragline.text.overlap import asked, covers, in_place, mentions, place, said, share
from cragline.text.question_forms import form

#: How many passages the reader is given, since it is the slowest model.
READ = 3
#: What the tags around a source cost.
TAG_TOKENS = 12


class Compression(Technique):
    """Shortens the evidence to the sentences that are likeliest to answer, before the chat model reads it.

    `ratio` is a share of the whole passages' tokens. The best sentence, tables, code and steps always stay. Nothing is
    cut in a language that the reranker does not read.
    """

    #: The share of the found passages' tokens to keep. The best sentence, tables, code and steps always stay.
    ratio: float = Field(default=0.5, gt=0, le=1)

    @node(before="generate")
    async def compress(self, turn: Turn, step: Step) -> Turn:
        of_tools, searched = evidence_by_origin(turn)
        if not (turn.model and turn.is_unwritten and searched):
            return turn
        return turn.but(evidence=(*of_tools, *await self._shorter(turn.but(evidence=searched), step)))

    async def _shorter(self, turn: Turn, step: Step) -> tuple[Evidence, ...]:
        parts = [part for kept in turn.evidence for part in kept.excerpts]
        if (logits := await rerank(step, turn.question, [in_place(part) for part in parts])) is None:
            return turn.evidence
        best = parts[max(range(len(turn.evidence[0].excerpts)), key=logits.__getitem__)]
        chosen = [part for part in parts if part is best or _must_stay(turn.question, part, best)]
        room = self.ratio * _tokens(parts)
        worth = _worth(turn, parts, logits, best, await _readings(turn, step))
        for _, part in sorted(zip(worth, parts, strict=True), key=lambda pair: -pair[0]):
            if part not in chosen and _tokens([*chosen, part]) <= room:
                chosen.append(part)
        return _only(turn.evidence, chosen)


def _tokens(parts: Sequence[Excerpt]) -> int:
    """Of a prompt with these sentences, each passage's title and tags included."""
    titles = {part.passage.id: place(part.passage) for part in parts}
    return likely_tokens(" ".join([*titles.values(), *(part.shown for part in parts)])) + TAG_TOKENS * len(titles)


def _worth(
    turn: Turn, parts: Sequence[Excerpt], logits: Sequence[float], best: Excerpt, readings: Mapping[str, Reading]
) -> Iterator[float]:
    """Each sentence's log-odds of holding the answer, per token. The weights were fitted on SQuAD 2.0 and HotpotQA."""
    still_open = asked(turn.question) - said(in_place(best))
    for part, logit in zip(parts, logits, strict=True):
        passage = part.passage
        others = [kept.passage for kept in turn.evidence[:2] if kept.passage.title != passage.title]
        yield (
            0.16 * logit
            + 0.29 * standing(passage)
            + 0.51 * covers(turn.question, part.shown)
            + _worth_to_the_reader(part, readings.get(passage.id))
            # A second hop's answer has few of the question's words. It has the rest, or its subject is named.
            + 1.25 * share(still_open, said(part.shown))
            + 1.94 * (best.passage in others and mentions(best.shown, passage))
            + 0.96 * any(mentions(other.text, passage) for other in others)
            - math.log(likely_tokens(part.shown) or 1)
        )


def _worth_to_the_reader(part: Excerpt, reading: Reading | None) -> float:
    return 2.41 + 0.22 * clamp(reading.margin, -10, 10) if reading and part.start <= reading.start < part.end else 0


async def _readings(turn: Turn, step: Step) -> dict[str, Reading]:
    """The extractive reader's answer in each of the best passages, by id."""
    passages = [kept.passage for kept in turn.evidence[:READ]]
    readings = await read(step, turn.question, [passage.text for passage in passages])
    return {passage.id: reading for passage, reading in zip(passages, readings or (), strict=False)}


def _must_stay(question: str, part: Excerpt, best: Excerpt) -> bool:
    is_step = form(question) == "steps" and part.passage is best.passage
    return is_step or part.passage.layout != "prose"


def _only(evidence: Sequence[Evidence], chosen: Sequence[Excerpt]) -> tuple[Evidence, ...]:
    wanted = set(map(id, chosen))
    cut = (kept.replace(excerpts=tuple(part for part in kept.excerpts if id(part) in wanted)) for kept in evidence)
    return tuple(kept for kept in cut if kept.excerpts)
