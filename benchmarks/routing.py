"""Measures AdaptiveRAG, and the rules in front of SelfKnowledge. Neither needs a chat model.

    python benchmarks/routing.py DATA WORK --scorer SCORE.PY [--sample N]

AdaptiveRAG learns from runs on the first half of squad2 and hotpotqa, and is scored on the second. WORK is the folder
of answers_fit.py.
"""

import argparse
import json
import runpy
from collections import Counter
from pathlib import Path

from answers_cache import remember
from answers_fit import open_store

from cragline import Agent
from cragline.techniques import AdaptiveRAG, SelfKnowledge
from cragline.techniques.adaptive_rag import _labelled
from cragline.testing import ScriptedModel

SETS = ("squad2", "hotpotqa")
WORKPLACE = Path(__file__).parent / "answers_workplace"


def traces(knowledge, questions, *techniques):
    agent = Agent(knowledge, extensions=techniques)
    return [agent.trace(agent.ask(question["text"]).run_id) for question in questions]


def adaptive(data, work, scorer, sample):
    stores = {name: open_store(data / name, work) for name in SETS}
    rows = {name: scorer["rows"](data / name / "queries.jsonl") for name in SETS}
    learnt = AdaptiveRAG.learn(trace for name in SETS for trace in traces(stores[name], rows[name][:sample]))
    print(learnt, flush=True)
    for name in SETS:
        unseen = rows[name][len(rows[name]) // 2 :][:sample]
        plain = traces(stores[name], unseen)
        needs = [labelled for labelled in map(_labelled, plain) if labelled]
        for label, router, runs in [("rules", AdaptiveRAG(), plain), ("learnt", learnt, None)]:
            runs = runs or traces(stores[name], unseen, router)
            answers = [{"id": row["_id"], **run.answer.model_dump()} for row, run in zip(unseen, runs, strict=True)]
            figures = {
                "needed, chosen": dict(sorted(Counter(f"{need}{router.hops(q)}" for q, need in needs).items())),
                "iterations": sum(run.answer.usage.iterations for run in runs),
                **scorer["score_answers"](data / name, answers),
            }
            print(name, label, json.dumps(figures), flush=True)


def self_knowledge(data, work, scorer, sample):
    """The script claims to know everything, so this counts what the rules alone let through."""
    model = ScriptedModel({"self_knowledge": {"is_general_knowledge": True, "answer": "It is seven."}, "*": {}})
    for folder in (WORKPLACE, data / "squad2"):
        rows = scorer["rows"](folder / "queries.jsonl")
        kinds = ("absent", "near_miss") if folder == WORKPLACE else ("absent",)
        asked = [row["text"] for row in rows if row["metadata"].get("kind") in kinds][-sample:]
        agent = Agent(open_store(folder, work), model, extensions=[SelfKnowledge()])
        through = [question for question in asked if agent.ask(question).basis == "model"]
        print(folder.name, f"{len(through)}/{len(asked)}", through[:5], flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--scorer", required=True)
    parser.add_argument("--sample", type=int, default=100, help="The most questions from each half of a set.")
    given = parser.parse_args()
    remember(given.work / "models.sqlite")
    for measure in (adaptive, self_knowledge):
        measure(given.data, given.work, runpy.run_path(given.scorer), given.sample)


if __name__ == "__main__":
    main()
