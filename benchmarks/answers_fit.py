"""Fits the weights that cragline ships, and writes cragline/policies/weights.py.

    python benchmarks/answers_fit.py DATA WORK --scorer SCORE.PY

DATA holds the public sets. WORK gets their stores and the local models' outputs. Only the first half of each public
set is asked, and all of the model-written questions in answers_workplace/. What is read depends on the weights, so
run it twice after changing a signal.
"""

import argparse
import json
import re
import runpy
from collections import defaultdict
from pathlib import Path

import numpy as np
from answers_cache import remember

from cragline import Agent, Budget, Knowledge
from cragline.graph.parts import local_models
from cragline.graph.settings import Settings
from cragline.policies import logistic, weights
from cragline.policies.grading import Grading

PUBLIC = ["squad2", "clapnq", "hotpotqa", "xquad-de", "xquad-zh"]
WORKPLACE = Path(__file__).parent / "answers_workplace"
#: Rounds of retrieval. A second one doubles the time, and only multi-hop questions give new examples in it.
ROUNDS = {"hotpotqa": 2}
#: The pull of each weight towards zero, with its signal scaled to a deviation of one.
STIFFNESS = 3.0
#: Where to pull those whose cases are too rare in the sets to be learned, and plainly matter.
PRIORS = {"missing_code": -4.0, "missing_name": -1.0, "missing_number": -1.0}
#: Signals that can only count against an answer, and those that may go either way. The rest can only count for it.
AGAINST = re.compile(r"^(missing_|next_|no_|lone_|contradicts|echo)")
EITHER_WAY = {"open", "keywords", "steps", "words", "pieces", "passage_size", "span_words", "sentence_behind"}


def open_store(folder, work):
    store = work / "stores" / folder.name
    is_new = not store.exists()
    knowledge = Knowledge(store)
    if is_new:
        knowledge.ingest(folder / "corpus.jsonl" if (folder / "corpus.jsonl").exists() else folder / "files")
    return knowledge


def examples(folder, work, scorer, doubtful):
    """For each question, the topic's signals and every extract that was considered, each with its label."""
    questions, gold = scorer["rows"](folder / "queries.jsonl"), scorer["qrels"](folder)
    settings = Settings(
        grading=Grading(incorrect=0.05, doubtful=doubtful),
        budget=Budget(max_iterations=ROUNDS.get(folder.name, 1), max_seconds=900),
    )
    agent = Agent(open_store(folder, work), settings=settings)
    for question in questions if folder == WORKPLACE else questions[: len(questions) // 2]:
        about, answer = question["metadata"], agent.ask(question["text"])
        notes = [entry.notes for entry in agent.trace(answer.run_id).entries if "topic" in getattr(entry, "notes", ())]
        tag = {"set": folder.name, "id": question["_id"]}
        # A near miss is on the topic and has no answer: it is an example of neither side.
        if notes and about.get("kind") != "near_miss":
            yield {**tag, **notes[0]["topic"], "right": about["answerable"]}
        for extract in notes[-1]["extracts"] if notes else ():
            quoted = {"text": extract["text"], "citations": [{"doc_id": doc} for doc in extract["documents"]]}
            right = about["answerable"] and scorer["is_right"](quoted, question, gold[question["_id"]])
            yield {**tag, **extract, "right": right}


def fit(rows):
    """A signal whose weight comes out against common sense is only cancelling another, and is left out."""
    names = sorted({name for row in rows for name, value in row["signals"].items() if value or name in PRIORS})
    while True:
        table = np.array([[row["signals"].get(name, 0) for name in names] + [1] for row in rows], float)
        stiffness = [STIFFNESS * max(variance, 0.1) for variance in table.var(axis=0)[:-1]] + [0.01]
        prior = [PRIORS.get(name, 0) for name in names] + [0]
        *found, bias = logistic.fit(table, [row["right"] for row in rows], prior=prior, stiffness=stiffness)
        by_name = {name: round(weight, 3) for name, weight in zip(names, found, strict=True)}
        sensible = [n for n in names if n in EITHER_WAY or (by_name[n] < 0) == bool(AGAINST.search(n))]
        if sensible == names:
            return {"bias": round(bias, 3), **by_name}
        names = sensible


def write(rows, models):
    by_method = defaultdict(list)
    for row in rows:
        by_method[row["method"]].append(row)
    table = {method: fit(own) for method, own in sorted(by_method.items())}
    Path(weights.__file__).write_text(
        '"""Log-odds for one unit of each signal, by method. Written by benchmarks/answers_fit.py."""\n\n'
        f"MODELS = {_literal(models)}\n\nWEIGHTS: dict[str, dict[str, float]] = {_literal(table)}\n"
    )
    for method, own in sorted(by_method.items()):
        print(f"{method}: {len(own)} examples, {sum(row['right'] for row in own)} right")


def _literal(value):
    """With the trailing commas that keep ruff from joining its lines."""
    lines = json.dumps(value, indent=4).splitlines()
    return "\n".join(line if line.endswith(("{", ",")) or line == "}" else f"{line}," for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--scorer", required=True)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    remember(given.work / "models.sqlite")
    scorer = runpy.run_path(given.scorer)
    folders = [*(given.data / name for name in PUBLIC), WORKPLACE]
    # Once with every passage read whole, and once with none, so that each method is fitted on easy and hard cases.
    whole, glanced = (
        [row for folder in folders for row in examples(folder, given.work, scorer, doubtful)]
        for doubtful in ((0, 1), (0, 0))
    )
    rows = whole + [row for row in glanced if row["method"].startswith("glance")]
    write(rows, local_models(open_store(WORKPLACE, given.work).models))


if __name__ == "__main__":
    main()
