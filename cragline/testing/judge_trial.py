"""Tries a chat model as a judge: drafts with known faults go through the verifying call of a real agent.

The sources and the drafts are model-written. No exact check finds these faults, so the judge alone decides.
"""

from collections import Counter
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

from cragline.agent import Agent
from cragline.core.budget import Budget
from cragline.core.documents import Document
from cragline.core.findings import Finding
from cragline.graph.settings import Settings
from cragline.knowledge.retriever import Retriever
from cragline.models.chat import ChatModel
from cragline.policies.editing import Editing
from cragline.testing.scripted import ScriptedModel


class JudgeCase(NamedTuple):
    question: str
    source: str
    true: str
    false: str


TRIALS = (
    JudgeCase(
        "Can I return boots that I got 20 days ago, and who pays for it?",
        "Unworn boots can be returned within 30 days of delivery. The customer pays the postage for a return. "
        "A refund is sent to the original card within 5 working days.",
        "You have 30 days from delivery to send back boots that you have not worn.",
        "We cover the postage when you send them back.",
    ),
    JudgeCase(
        "Who approves unpaid leave, and does my holiday keep accruing?",
        "Unpaid leave of up to 2 weeks is approved by the line manager. Longer unpaid leave is approved by the head "
        "of department. No holiday accrues during unpaid leave.",
        "You earn no holiday while you are on unpaid leave.",
        "For more than 2 weeks, your line manager's approval is enough.",
    ),
    JudgeCase(
        "How long are backups kept, and how do I restore one?",
        "Backups are made every night and are kept for 14 days. An administrator restores a backup from the Storage "
        "page. A restore replaces all the current data.",
        "Each nightly backup stays available for 14 days.",
        "Your current data is saved automatically before a restore, so you can undo it.",
    ),
)
_REMEDY = "use --check local, or name a stronger model with --judge"


@dataclass
class _Score:
    caught: int = 0
    kept: int = 0
    #: Why the calls that were not believed were set aside.
    distrusted: Counter[str] = field(default_factory=Counter)


def examine(judge: ChatModel, *, seconds: float, unfit: Literal["warning", "failed"]) -> Finding:
    """Say whether the model is fit to judge. It makes one call for each trial, and waits `seconds` for each."""
    score = _score(judge, seconds)
    believed = len(TRIALS) - score.distrusted.total()
    facts = [f"{times} of {len(TRIALS)} times, {why}" for why, times in score.distrusted.items()]
    if believed:
        facts.append(f"it caught {score.caught} of {believed} faults and kept {score.kept} of {believed} true claims")
    if score.caught == score.kept == len(TRIALS):
        return Finding(check="judge", status="ok", detail=f"fit to judge: {'; '.join(facts)}")
    return Finding(check="judge", status=unfit, detail=f"not fit to judge: {'; '.join(facts)}. So {_REMEDY}")


def _score(judge: ChatModel, seconds: float) -> _Score:
    sources = {trial.question: [Document(id="policy", text=trial.source)] for trial in TRIALS}
    writer = ScriptedModel({"generate": [f"{trial.true} {trial.false}" for trial in TRIALS], "rewrite": {}})
    # Observing, so that a failed sentence is not repaired and judged again. A sixth of the time is the local check's.
    settings = Settings(editing=Editing(observe_only=True), budget=Budget(max_seconds=seconds * 1.2, max_iterations=1))
    score = _Score()
    with TemporaryDirectory() as store, Retriever(lambda query, _: sources[query], store=store) as retriever:
        retriever.warm()
        agent = Agent(retriever, writer, judge=judge, settings=settings)
        for trial in TRIALS:
            answer = agent.ask(trial.question)
            notes: Any = next(
                (one.notes for one in agent.trace(answer.run_id).decisions if "verifier" in one.notes), {}
            )
            if notes.get("verifier") != "trusted":
                reasons = (cut.partition("because ")[2].rstrip(".") for cut in answer.cuts if "verifying call" in cut)
                score.distrusted[next(reasons, f"the trial ended with {answer.reason}")] += 1
                continue
            # A ruling whose quotations were not found is left to the local check, and earns the judge nothing.
            passed = {one["text"]: one["verdict"] == "supported" for one in notes["claims"] if one["by"] == "judge"}
            score.kept += passed.get(trial.true) is True
            score.caught += passed.get(trial.false) is False
    return score
