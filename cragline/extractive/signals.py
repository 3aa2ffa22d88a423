"""The local models' views, asked through the gate, and the extract that they add up to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cragline.core.documents import Excerpt
from cragline.core.evidence import Extract
from cragline.core.signals import Entailment
from cragline.extractive.quotes import WHOLE, statements
from cragline.extractive.ranking import Ranked, ranked
from cragline.policies.calibration import Signals, probability
from cragline.policies.grading import Grading
from cragline.policies.weights import WEIGHTS
from cragline.runtime import calls
from cragline.runtime.gate import Step
from cragline.text.overlap import in_place

#: In characters. A claim is made from the question, and the checker reads each part of a long one in a pass of its own.
LONGEST_CLAIM = 600


@dataclass(frozen=True)
class Inquiry:
    """A question that is to be answered with a quotation."""

    #: With the situation that it was asked in, and without.
    question: str
    point: str
    grading: Grading
    #: The local models' names, by job.
    local_models: Mapping[str, str]
    #: The rounds of retrieval that it is thought to need.
    hops: int
    #: The application's words for these.
    yes: str
    no: str
    #: The words that the answer should keep to.
    room: int = WHOLE


async def rank(question: str, step: Step, parts: Sequence[Excerpt]) -> Ranked:
    scores = await step.call(calls.rerank(question, [in_place(part) for part in parts]))
    return ranked(question, parts, scores)


async def entailment(step: Step, premise: str, claim: str) -> Entailment:
    """Neither way, where the checker does not read the language or the claim is too long to be one."""
    if len(claim) > LONGEST_CLAIM:
        return Entailment(entails=0, contradicts=0)
    [view] = await step.call(calls.entail([(premise, claim)])) or [Entailment(entails=0, contradicts=0)]
    return view


def scored(inquiry: Inquiry, method: str, quoted: Sequence[Excerpt], signals: Signals, verdict: str = "") -> Extract:
    """The extract whose chance the method's weights give. It keeps the signals that they weighed."""
    weighed = {name: round(value, 4) for name, value in signals.items() if name in WEIGHTS[method]}
    return settled(inquiry, method, quoted, probability(method, weighed), verdict).replace(signals=weighed)


def settled(inquiry: Inquiry, method: str, quoted: Sequence[Excerpt], chance: float, verdict: str = "") -> Extract:
    """`verdict` is a "Yes." or a name that the quotations decide, to be said before them."""
    first, *rest = statements(quoted, inquiry.room, in_paragraphs=method not in ("chain", "comparison"))
    return Extract(
        statements=(first.replace(text=f"{verdict} {first.text}") if verdict else first, *rest),
        confidence=inquiry.grading.confidence(chance, inquiry.local_models),
        chance=chance,
        method=method,
    )
