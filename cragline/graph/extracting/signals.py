"""The local models' views, asked through the gate, and the extract that they add up to."""

from collections.abc import Sequence

from cragline.core.documents import Excerpt
from cragline.core.evidence import Extract
from cragline.core.signals import Entailment
from cragline.graph.turn import Turn
from cragline.policies.evidence.calibration import Signals, probability
from cragline.policies.evidence.overlap import in_place
from cragline.policies.evidence.quoting import statements
from cragline.policies.evidence.ranking import Ranked, ranked
from cragline.runtime import calls
from cragline.runtime.gate import Step


async def rank(turn: Turn, step: Step, parts: Sequence[Excerpt]) -> Ranked:
    scores = await step.call(calls.rerank(turn.question, [in_place(part) for part in parts]))
    return ranked(turn.question, parts, scores)


async def entailment(step: Step, premise: str, claim: str) -> Entailment:
    """Neither way, where the checker does not read the language."""
    [view] = await step.call(calls.entail([(premise, claim)])) or [Entailment(entails=0, contradicts=0)]
    return view


def scored(turn: Turn, method: str, quoted: Sequence[Excerpt], signals: Signals, verdict: str = "") -> Extract:
    """`verdict` is a "Yes." or a name that the quotations decide, to be said before them."""
    first, *rest = statements(quoted)
    chance = probability(method, signals)
    return Extract(
        statements=(first.replace(text=f"{verdict} {first.text}") if verdict else first, *rest),
        confidence=turn.settings.grading.confidence(chance, turn.opening.setup.local_models),
        chance=chance,
        method=method,
        signals={name: round(value, 4) for name, value in signals.items()},
    )
