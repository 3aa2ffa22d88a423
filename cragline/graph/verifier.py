"""The verifying call: one chat call in a fresh context, which rules on a draft's sentences and on two canaries."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic import ValidationError

from cragline.checker import Sentence
from cragline.checker.canaries import Canaries, canaries
from cragline.checker.verifier import SCHEMA, ClaimRuling, Quotations, Rulings, verdict_of
from cragline.core.chat import ChatReply, ChatRequest
from cragline.core.errors import CallError, OutOfBudget
from cragline.graph import prompts
from cragline.graph.chat import Seat, broken_limit, first_up, output_cap
from cragline.graph.grounds import HISTORY_CHARACTERS, Grounds, askers_passage
from cragline.graph.turn import Turn
from cragline.graph.visit import is_from_a_hook
from cragline.policies.editing import Judged
from cragline.policies.fencing import fence
from cragline.runtime.calls import Job
from cragline.runtime.gate import Step
from cragline.text.overlap import said

PURPOSE = "verify"
#: The output tokens that a ruling gets, and the fewest that are worth asking with, besides a quarter of its sentence.
RULING_TOKENS, FEWEST_RULING_TOKENS = 110, 55
#: For one sentence that quotes many places, as a total over a table does.
SPARE_TOKENS = 250
#: The time that the call leaves for the local check: this many seconds, or a sixth of a short run.
LOCAL_SECONDS = 10.0


@dataclass(frozen=True)
class Distrust:
    """Why the local verdicts stand."""

    #: `failed`, `no_room`, `nonsense` or `canary`.
    code: str
    why: str

    @property
    def cut(self) -> str:
        return f"The answer was checked by the local model alone, because {self.why}."


@dataclass(frozen=True)
class Claims:
    """What the judge is asked about: the sentences that have no verdict, numbered together with the canaries."""

    draft: Sequence[Judged | Sentence]
    canaries: Canaries

    @classmethod
    def of(cls, grounds: Grounds, draft: Sequence[Judged | Sentence]) -> "Claims":
        sentences = [item.sentence if isinstance(item, Judged) else item for item in draft]
        sources = [kept.passage for kept in grounds.evidence if prompts.is_whole(kept)]
        return cls(draft, canaries([*sources, *grounds.instructions], grounds.today, sentences))

    @property
    def numbered(self) -> list[int | str]:
        """Claim `n` is at `n - 1`: the place of a sentence in the draft, or the text of a canary."""
        return [item for item in self._in_order() if isinstance(item, str) or isinstance(self.draft[item], Sentence)]

    def shown(self) -> str:
        """A sentence that has passed already is there for what it says of the others, with no number."""
        numbers, lines = {item: n for n, item in enumerate(self.numbered, 1)}, []
        for item in self._in_order():
            entry = Sentence(text=item) if isinstance(item, str) else self.draft[item]
            if isinstance(entry, Sentence) or not entry.failed:
                sentence = entry if isinstance(entry, Sentence) else entry.sentence
                bullet = sentence.lead.rpartition("\n")[2] if sentence.lead.strip() else ""
                lines.append(fence("claim", bullet + sentence.text, n=numbers.get(item)))
        return "\n".join(lines)

    def _in_order(self) -> Iterator[int | str]:
        tests = self.canaries.true, self.canaries.false
        for at in range(len(self.draft) + 1):
            yield from sorted(text for text, place in zip(tests, self.canaries.places, strict=True) if place == at)
            if at < len(self.draft):
                yield at


def verifier(turn: Turn) -> Job | None:
    """Whose job the verifying call is. None when the local check is used alone."""
    setup, settings = turn.opening.setup, turn.settings
    if turn.writing.distrusts_judge or (settings.check == "local" and not settings.editing.judge_checks_all):
        return None
    if setup.judge:
        return "judge"
    return "model" if setup.model and PURPOSE not in setup.model.skips else None


async def rulings(step: Step, grounds: Grounds, draft: Sequence[Judged | Sentence]) -> dict[int, Judged] | Distrust:
    """By place in the draft, each verdict that the judge's quotations bear out."""
    turn, job = grounds.turn, verifier(grounds.turn)
    assert job

    async def ask(seat: Seat) -> tuple[Claims, ChatReply]:
        limit = None
        for claims, request in _requests(grounds, draft, seat):
            if not (limit := broken_limit(step, request, seat.card, seat.job)):
                spare = min(LOCAL_SECONDS, turn.settings.budget.max_seconds / 6)
                return claims, await step.call(seat.chat(request, spare_seconds=spare))
        raise OutOfBudget(code=limit)

    try:
        claims, reply = await first_up(turn, step, job, ask)
    except OutOfBudget as error:
        return Distrust("no_room", f"the verifying call did not fit {error.code}")
    except CallError as error:
        if is_from_a_hook(error):
            raise
        return Distrust("failed", f"the verifying call failed with {error.code}")
    return await asyncio.to_thread(believed, grounds, claims, reply)


def believed(grounds: Grounds, claims: Claims, reply: ChatReply) -> dict[int, Judged] | Distrust:
    """What code makes of the judge's reply."""
    try:
        by_number = {ruling.n: ruling for ruling in Rulings.model_validate(reply.data).claims}
        ruled: dict[int | str, ClaimRuling] = {item: by_number[n] for n, item in enumerate(claims.numbered, 1)}
    except (ValidationError, KeyError):
        return Distrust("nonsense", "the verifying call's reply made no sense")
    sources = (*grounds.passages, askers_passage(grounds))
    quotations = Quotations(sources)
    true, false = ruled[claims.canaries.true], ruled[claims.canaries.false]
    passes_the_true = true.kind == "neither" or (true.supported and quotations.find(true.quotes))
    if false.supported or false.kind == "neither" or not passes_the_true:
        return Distrust("canary", "the verifying call misjudged a test sentence")
    judged = {}
    for at, sentence in enumerate(claims.draft):
        if isinstance(sentence, Sentence):
            verdict = verdict_of(ruled[at], sentence, quotations, grounds.passages, grounds.askers_words)
            if verdict:
                kind = "fact" if verdict.excerpts and ruled[at].kind == "neither" else ruled[at].kind
                judged[at] = Judged(sentence=sentence, verdict=verdict, kind=kind, by="judge")
    return judged


def request_for(grounds: Grounds, claims: Claims, tokens: int, history: int = HISTORY_CHARACTERS) -> ChatRequest:
    turn = grounds.turn
    instructions = turn.settings.instructions and fence("source", turn.settings.instructions, title="Instructions")
    messages = prompts.conversation(
        f"{turn.settings.prompts.judge}\n{prompts.RULINGS}",
        instructions,
        grounds.shown(history, answers=False),
        prompts.question(turn.asked),
        claims.shown(),
    )
    return ChatRequest(purpose=PURPOSE, messages=messages, max_output_tokens=tokens, reply_schema=SCHEMA)


def _requests(grounds: Grounds, draft: Sequence[Judged | Sentence], seat: Seat) -> Iterator[tuple[Claims, ChatRequest]]:
    """With every source, and then with less room to reply and without the sources that the draft is least about."""
    pending = [item for item in draft if isinstance(item, Sentence)]

    def cap(tokens: int) -> int:
        quotes = sum(len(sentence.text) for sentence in pending) // 16
        return output_cap(grounds.turn, seat.card, tokens * (len(pending) + 2) + quotes)

    claims = Claims.of(grounds, draft)
    yield claims, request_for(grounds, claims, cap(RULING_TOKENS) + SPARE_TOKENS)
    yield claims, request_for(grounds, claims, cap(FEWEST_RULING_TOKENS))
    cited = {n - 1 for sentence in pending for n in sentence.markers}
    words = said(" ".join(sentence.text for sentence in pending))
    shared = [len(words & said(kept.passage.text)) for kept in grounds.evidence]
    spare = sorted((at for at in range(len(shared)) if at not in cited), key=shared.__getitem__)
    for count in range(1, min(len(spare), len(shared) - 1) + 1):
        fewer = replace(grounds, evidence=[kept for at, kept in enumerate(grounds.evidence) if at not in spare[:count]])
        claims = Claims.of(fewer, draft)
        yield claims, request_for(fewer, claims, cap(FEWEST_RULING_TOKENS), HISTORY_CHARACTERS // 4)
