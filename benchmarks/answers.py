"""Scores the second half of each set, which no weight was fitted on.

    python benchmarks/answers.py DATA WORK --scorer SCORE.PY [--chat] [--fresh] [--whole] [SET ...]

It runs `cragline ask --batch`. With --chat it asks with a scripted chat model instead, and counts how often the
answering text reaches the prompt and what that costs. WORK is the folder of answers_fit.py.
"""

import argparse
import contextlib
import json
import re
import runpy
import time
from pathlib import Path

from answers_cache import remember
from answers_fit import PUBLIC, open_store

from cragline import Agent
from cragline.cli import application
from cragline.testing import ScriptedModel


def unseen(folder, scorer, whole=False):
    questions = scorer["rows"](folder / "queries.jsonl")
    return questions[len(questions) // 2 :] if folder.name in PUBLIC and not whole else questions


def quoted(folder, work, scorer, whole):
    open_store(folder, work).close()
    batch, printed = work / f"{folder.name}.questions.jsonl", work / f"{folder.name}.answers.jsonl"
    batch.write_text("".join(json.dumps(question) + "\n" for question in unseen(folder, scorer, whole)))
    arguments = ["ask", "--batch", str(batch), "--store", str(work / "stores" / folder.name), "--json"]
    with printed.open("w") as file, contextlib.redirect_stdout(file):
        application()(arguments, standalone_mode=False)
    answers = scorer["rows"](printed)
    disputed = sum(answer["reason"] in ("ambiguous_question", "conflicting_evidence") for answer in answers)
    return {**scorer["score_answers"](folder, answers), "disputed": disputed}


def written(folder, work, scorer, whole):
    """The script is the costliest grader there is: it finds every context answerable."""
    knowledge, counts = open_store(folder, work), {"reached": [], "one_call": [], "absent_not_generated": []}
    words = []
    for question in unseen(folder, scorer, whole):
        about = question["metadata"]
        if about.get("kind") == "near_miss":
            continue
        queries = {"queries": [question["text"]]}
        model = ScriptedModel({"generate": _first_sentence, "grade": {"answerable": True}, "rewrite": queries, "*": {}})
        answer = Agent(knowledge, model).ask(question["text"])
        sources = " ".join(_sources(call.prompt) for call in model.calls if call.purpose == "generate")
        if not about["answerable"]:
            counts["absent_not_generated"].append(not sources)
            continue
        counts["reached"].append(_holds_answer(scorer, sources, about))
        if answer.status == "answered":
            counts["one_call"].append(answer.usage.model_calls == 1)
            words.append(len(sources.split()))
    shares = {name: f"{sum(flags)}/{len(flags)}" for name, flags in counts.items()}
    return {**shares, "median_source_words": sorted(words)[len(words) // 2]}


def _sources(prompt):
    return " ".join(re.findall(r"<source[^>]*>(.*?)</source>", prompt, re.DOTALL))


def _first_sentence(messages):
    return re.split(r"(?<=[.!?])\s+(?=[A-Z])|\n", _sources(messages[-1].text).strip())[0] + " [1]"


def _holds_answer(scorer, sources, about):
    references = about.get("evidence") or about["answers"]
    return any(scorer["holds"](scorer["words"](sources), scorer["words"](reference)) for reference in references)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("sets", nargs="*", default=[*PUBLIC, "documents"])
    parser.add_argument("--scorer", required=True)
    parser.add_argument("--chat", action="store_true")
    parser.add_argument("--fresh", action="store_true", help="Use no stored outputs, so that the time means something.")
    parser.add_argument("--whole", action="store_true", help="Ask the first half too.")
    given = parser.parse_intermixed_args()
    given.work.mkdir(parents=True, exist_ok=True)
    if not given.fresh:
        remember(given.work / "models.sqlite")
    scorer = runpy.run_path(given.scorer)
    for name in given.sets:
        began = time.process_time()
        scores = (written if given.chat else quoted)(given.data / name, given.work, scorer, given.whole)
        print(name, json.dumps({**scores, "cpu_seconds": round(time.process_time() - began)}), flush=True)


if __name__ == "__main__":
    main()
