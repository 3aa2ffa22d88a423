"""Fits the weights that cragline ships, and writes cragline/policies/weights.py.

    python benchmarks/answers_fit.py DATA WORK --scorer SCORE.PY

DATA holds the public sets. WORK gets their stores and the local models' outputs. Only the first half of each public
set is asked, and all of the model-written questions in answers_workplace/ and answers_help/. The weights of the
topic also grade a chat model's evidence, and are fitted again only with --topic.
"""

import argparse
import json
import runpy
from pathlib import Path

import numpy as np
from answers_cache import remember

from cragline import Agent, Budget, Knowledge
from cragline.graph.parts import local_models
from cragline.graph.settings import Settings
from cragline.policies import logistic, weights
from cragline.policies.grading import Grading
from cragline.text.messages import asks

QUIZ = ["squad2", "clapnq", "hotpotqa", "xquad-de", "xquad-zh"]
PUBLIC = [*QUIZ, "conditionalqa", "help-handbook", "help-software"]
WORKPLACE = Path(__file__).parent / "answers_workplace"
#: More questions about the help sets' files. The first halves of those sets have none that should be refused.
MORE_HELP = Path(__file__).parent / "answers_help"
#: Rounds of retrieval. Only multi-hop questions give new examples in a second.
ROUNDS = {"hotpotqa": 2}
#: The pull of each weight towards zero, with its signal scaled to a deviation of one.
STIFFNESS = 3.0
#: Where to pull, much harder, those whose cases are too rare in the sets to be learned, and plainly matter.
PRIORS = {"missing_code": -4.0, "missing_name": -1.0, "missing_number": -1.0}
#: By method. Each signal was kept because it lowered the cross-validated loss on these questions, or is in `PRIORS`.
SIGNALS = {
    "chain": [*PRIORS, *"relevance margin covers names_second second_adds".split()],
    "row": [*PRIORS, *"relevance covers names_cell names_column names_row only_row wants_quantity".split()],
    "section": [
        *PRIORS,
        *"quoted_relevance cosine margin denial keywords length".split(),
        *"search_lead cosine_lead two_passages overlong".split(),
    ],
    "span": [
        *PRIORS,
        *"relevance cosine margin denial fact covers lead keywords size uncased_margin uncased_relevance".split(),
    ],
    "words": "missing_code covers passage_covers lead".split(),
}
TOPIC = ("topic", "topic_by_words")


def open_store(folder, work):
    store = work / "stores" / folder.name
    is_new = not store.exists()
    knowledge = Knowledge(store)
    if is_new:
        knowledge.ingest(folder / "corpus.jsonl" if (folder / "corpus.jsonl").exists() else folder / "files")
    return knowledge


def to_fit_on(folder, scorer):
    questions, more = scorer["rows"](folder / "queries.jsonl"), MORE_HELP / f"{folder.name}.jsonl"
    return (
        questions
        if folder == WORKPLACE
        else questions[: len(questions) // 2] + (scorer["rows"](more) if more.exists() else [])
    )


def examples(folder, work, scorer):
    """For each question, the topic's signals and every extract that was considered, each with its label."""
    gold = scorer["qrels"](folder)
    settings = Settings(
        grading=Grading(settled=1, doubtful=(0, 1)),
        budget=Budget(max_iterations=ROUNDS.get(folder.name, 1), max_seconds=900),
    )
    agent = Agent(open_store(folder, work), settings=settings)
    for question in to_fit_on(folder, scorer):
        about, answer = question["metadata"], agent.ask(question["text"], history=question["metadata"].get("history"))
        assert answer.status != "failed", (question["text"], answer.reason)
        notes = [entry.notes for entry in agent.trace(answer.run_id).entries if "topic" in getattr(entry, "notes", ())]
        tag = {"set": folder.name, "id": question["_id"]}
        # A near miss is on the topic and has no answer: it is an example of neither side.
        if notes and about.get("kind") != "near_miss":
            yield {**tag, **notes[0]["topic"], "right": about["answerable"]}
        # The label of a message with two questions says nothing of the answer to one of them.
        for extract in notes[-1]["extracts"] if notes and len(asks(question["text"])) == 1 else ():
            quoted = {"text": extract["text"], "citations": [{"doc_id": doc} for doc in extract["documents"]]}
            right = about["answerable"] and scorer["is_right"](quoted, question, gold[question["_id"]])
            yield {**tag, **extract, "right": right}


def fit(rows, names):
    table = np.array([[row["signals"].get(name, 0) for name in names] + [1] for row in rows], float)
    variances = dict(zip(names, table.var(axis=0), strict=False))
    stiffness = [STIFFNESS * (10 if name in PRIORS else max(variances[name], 0.1)) for name in names] + [0.01]
    prior = [PRIORS.get(name, 0) for name in names] + [0]
    *found, bias = logistic.fit(table, [row["right"] for row in rows], prior=prior, stiffness=stiffness)
    return {
        "bias": round(bias, 3),
        **{name: round(weight, 3) for name, weight in sorted(zip(names, found, strict=True))},
    }


def write(rows, signals, models):
    table = {method: weights.WEIGHTS[method] for method in TOPIC}
    for method, names in signals.items():
        own = [row for row in rows if row["method"] == method]
        table[method] = fit(own, names)
        print(f"{method}: {len(own)} examples, {sum(row['right'] for row in own)} right")
    ordered = dict(sorted(table.items()))
    Path(weights.__file__).write_text(
        '"""Log-odds for one unit of each signal, by method. Written by benchmarks/answers_fit.py."""\n\n'
        f"MODELS = {_literal(models)}\n\nWEIGHTS: dict[str, dict[str, float]] = {_literal(ordered)}\n"
    )


def _literal(value):
    """With the trailing commas that keep ruff from joining its lines."""
    lines = json.dumps(value, indent=4).splitlines()
    return "\n".join(line if line.endswith(("{", ",")) or line == "}" else f"{line}," for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--scorer", required=True)
    parser.add_argument("--topic", action="store_true")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    remember(given.work / "models.sqlite")
    scorer = runpy.run_path(given.scorer)
    for method, names in SIGNALS.items():  # a run notes only the signals that have a weight
        weights.WEIGHTS[method] = dict.fromkeys(["bias", *names], 0.0) | weights.WEIGHTS.get(method, {})
    folders = [*(given.data / name for name in PUBLIC), WORKPLACE]
    rows = [row for folder in folders for row in examples(folder, given.work, scorer)]
    (given.work / "examples.json").write_text(json.dumps(rows))
    topic = {method: [name for name in weights.WEIGHTS[method] if name != "bias"] for method in TOPIC if given.topic}
    write(rows, SIGNALS | topic, local_models(open_store(WORKPLACE, given.work).models))


if __name__ == "__main__":
    main()
