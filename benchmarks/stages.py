"""What grading, rewriting and checking add to an answer, and what they cost.

    python benchmarks/stages.py SHARED STORES [--model SPEC --base-url URL]

SHARED holds score.py and data/, and STORES the stores that correction.py and retrieval.py build. Questions come from
the second half of each set. With a model, it compares the model's drafts with what the checker makes of them.
"""

import argparse
import random
import re
import runpy
from collections import Counter
from pathlib import Path

from answers_cache import remember

from cragline import Agent, Budget, Knowledge, Settings
from cragline.checker import parse

QUESTIONS = 100
LIVE_QUESTIONS = 40

ONE_ROUND = Budget(max_iterations=1)
STAGES = {
    "always answer": Settings(budget=ONE_ROUND, grading={"incorrect": 0.0, "confident": 0.0}),
    "+ grade": Settings(budget=ONE_ROUND),
    "+ rewrite": Settings(),
}
#: A CPU reads a prompt at about ten tokens a second, so the model gets the best passage only.
SHORT_PROMPTS = Settings(budget=Budget(max_seconds=3600), grading={"passages": 1}, answer_tokens=128)


def misspelt(question):
    """With two letters swapped in each of its two longest words."""
    chance = random.Random(question)
    for word in sorted(re.findall(r"[A-Za-z]{5,}", question), key=len)[-2:]:
        at = chance.randrange(1, len(word) - 1)
        question = question.replace(word, word[:at] + word[at + 1] + word[at] + word[at + 2 :])
    return question


def open_set(given, scorer, name, count):
    folder, knowledge = given.shared / "data" / name, Knowledge(given.stores / name)
    knowledge.ingest(folder / "corpus.jsonl")
    rows = scorer["rows"](folder / "queries.jsonl")
    return folder, knowledge, rows[len(rows) // 2 :][:count]


def calls(agent, answer, kind):
    return [entry for entry in agent.trace(answer.run_id).entries if entry.type == "call" and entry.kind == kind]


def quoting(given, scorer):
    for name, typed in ("squad2", str), ("hotpotqa", str), ("squad2", misspelt):
        folder, knowledge, rows = open_set(given, scorer, name, QUESTIONS)
        for stage, settings in STAGES.items():
            agent = Agent(knowledge, settings=settings)
            answers = {row["_id"]: agent.ask(typed(row["text"])) for row in rows}
            score = scorer["score_answers"](folder, [{"id": key, **one.model_dump()} for key, one in answers.items()])
            searches = sum(len(calls(agent, answer, "search")) for answer in answers.values())
            read = sum(len(call.result or ()) for answer in answers.values() for call in calls(agent, answer, "read"))
            print(name, typed.__name__, stage, score, f"searches {searches}, passages read {read}", flush=True)


def outcome(scorer, row, gold, said):
    if said is None:
        return "refused"
    return "right" if row["metadata"]["answerable"] and scorer["is_right"](said, row, gold) else "wrong"


def unchecked(draft, gold):
    """The draft as it would be shown with no checker. It is granted the right citation, since it seldom has one."""
    if not any(sentence.kind == "claim" for sentence in parse(draft, complete=True)):
        return None
    return {"text": draft, "citations": [{"doc_id": doc_id} for doc_id in gold]}


def writing(given, scorer):
    folder, knowledge, rows = open_set(given, scorer, "squad2", LIVE_QUESTIONS)
    agent = Agent(knowledge, given.model, base_url=given.base_url, settings=SHORT_PROMPTS)
    judged, off, on, costs = scorer["qrels"](folder), Counter(), Counter(), Counter()
    for row in rows:
        answer, gold = agent.ask(row["text"]), judged[row["_id"]]
        chats = calls(agent, answer, "chat")
        draft = next((call.streamed for call in chats if call.request["purpose"] == "generate"), "")
        before = outcome(scorer, row, gold, unchecked(draft, gold))
        after = outcome(scorer, row, gold, answer.model_dump() if answer.status == "answered" else None)
        off[before] += 1
        on[after] += 1
        costs.update([call.request["purpose"] for call in chats] + ["entail"] * len(calls(agent, answer, "entail")))
        print(f"{before} → {after} | {row['text']} | {draft!r} | {answer.text!r}", flush=True)
    answerable = sum(row["metadata"]["answerable"] for row in rows)
    print(given.model, f"n={len(rows)} answerable={answerable}", "off", dict(off), "on", dict(on), "calls", dict(costs))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("stores", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--base-url")
    parser.add_argument("--cache", type=Path, help="A file that keeps the local models' outputs between runs.")
    given = parser.parse_args()
    remember(given.cache or given.stores / "models.sqlite")
    (writing if given.model else quoting)(given, runpy.run_path(str(given.shared / "score.py")))


if __name__ == "__main__":
    main()
