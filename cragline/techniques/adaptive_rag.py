"""Adaptive-RAG (Jeong et al., 2024): as much retrieval as the question is likely to need."""

import os
from collections.abc import Iterable
from typing import Any, Self

from pydantic import FiniteFloat, field_validator

from cragline.core.errors import UsageError
from cragline.extending import Move, Step, Technique, Turn, node
from cragline.runtime.trace import Trace, trace_files
from cragline.techniques.complexity import signals

Weights = dict[str, FiniteFloat]

#: Before any learning, these are the rules that `route` has.
NONE: Weights = {"bias": -3.0}
SEVERAL: Weights = {"bias": -1.0, "describes": 2.0}


class AdaptiveRAG(Technique):
    """Sorts questions into no retrieval, one search or several hops. Make one with `AdaptiveRAG.learn(traces)`.

    The paper trains a language model on which of three pipelines succeeds. Here two logistic regressions on the shape
    of the question learn from what your own runs turned out to need. "No retrieval" still makes one search, which is
    cheap and is how a question is known not to be the team's own, and spends nothing on correcting it.
    """

    #: The log-odds of no retrieval, and else of several hops.
    none: Weights = NONE
    several: Weights = SEVERAL

    @field_validator("none", "several")
    @classmethod
    def _weigh_signals(cls, weights: Weights) -> Weights:
        if not weights.keys() <= signals("").keys():
            raise ValueError(f"the signals are {', '.join(signals(''))}")
        return weights

    @classmethod
    def learn(cls, traces: Iterable[Trace | str | os.PathLike[str]] | str | os.PathLike[str]) -> Self:
        """From traces, their files or folders of them. Only the weights are kept, and no word of any question."""
        runs = [run for trace in _loaded(traces) if (run := _labelled(trace))]
        if not runs:
            raise UsageError("No trace shows what its question needed; give runs that searched and then ended.")
        none = _fitted([(question, need == 0) for question, need in runs], NONE)
        return cls(none=none, several=_fitted([(question, need == 2) for question, need in runs if need], SEVERAL))

    def hops(self, question: str) -> int:
        """0 for no retrieval, 1 for one search, 2 for several hops."""
        seen = signals(question)
        none, several = (sum(w.get(name, 0) * seen[name] for name in seen) for w in (self.none, self.several))
        return 0 if none > 0 else 2 if several > 0 else 1

    @node(before="retrieve")
    async def adaptive_rag(self, turn: Turn, step: Step) -> Turn | Move:
        # A comparison has all its queries in one round.
        if turn.search.searched or len(turn.queries) > 1 or turn.has_results:
            return turn
        need = self.hops(turn.question)
        return turn.with_search(hops=need).go("retrieve", ("no retrieval", "one search", "several hops")[need])


def _loaded(given: Any) -> Iterable[Trace]:
    for one in [given] if isinstance(given, Trace | str | os.PathLike) else given:
        yield from [one] if isinstance(one, Trace) else map(Trace.load, trace_files([os.fspath(one)]))


def _labelled(trace: Trace) -> tuple[str, int] | None:
    """The question and the hops that it needed. None if the run does not show that, as when it found no answer."""
    asked = next((one.notes.get("question") for one in trace.decisions if one.node == "route"), None)
    grades = [one.why for one in trace.decisions if "topic" in one.notes]
    if not (isinstance(asked, str) and grades and (answer := trace.answer)):
        return None
    if answer.basis == "model" or (answer.status == "abstained" and all(why.startswith("incorrect") for why in grades)):
        return asked, 0
    if answer.status != "answered" or not answer.documents:
        return None
    first: Any = next((call.result for call in trace.calls if call.place.node == "retrieve"), None)
    hits = first.get("hits", ()) if isinstance(first, dict) else ()
    is_beyond = bool(hits) and not answer.documents <= {hit["doc_id"] for hit in hits}
    return asked, 2 if is_beyond or len(answer.documents) > 1 else 1


def _fitted(examples: list[tuple[str, bool]], prior: Weights) -> Weights:
    from cragline.policies import logistic  # a replay does without NumPy

    names, rows = list(signals("")), [list(signals(question).values()) for question, _ in examples]
    start = [prior.get(name, 0.0) for name in names]
    weights = logistic.fit(rows, [label for _, label in examples], prior=start, stiffness=[1.0] * len(names))
    return {name: round(weight, 2) for name, weight in zip(names, weights, strict=True)}
