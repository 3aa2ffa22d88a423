"""Measure the local check on real models' drafts and conversations, sentence by sentence, without the graph.

python benchmarks/checker_drafts.py DATA --cache FOLDER [--sets NAME...] [--half 1|2] [--checker NAME] [--show]

For each set of drafts, FOLDER gets the text that would be shown, as JSON Lines of `id`, `status` and `text`.
"""

import argparse
import asyncio
import json
import time
from pathlib import Path

from checker_sets import CachedChecker, chunked, labelled_sentences, passage, rows

from cragline.checker import check, parse

SETS = ("help-handbook", "help-software", "ragtruth-qa", "ragtruth-records", "airline")


async def verdicts(draft, evidence, question, checker):
    sentences = parse(draft, complete=True)
    against = {"evidence": evidence, "question": question, "entail": checker.entail}
    return [(sentence, await check(sentence, before=sentences[:i], **against)) for i, sentence in enumerate(sentences)]


async def drafts(chosen, checker, predictions, show):
    """Kept: of faithful drafts' sentences. Caught: of the sentences that people marked."""
    right = {True: [], False: []}
    for row in chosen:
        judged = await verdicts(row["draft"], chunked(row["passages"]), row["question"], checker)
        text = "".join(sentence.lead + sentence.text for sentence, verdict in judged if verdict.label == "supported")
        print(
            json.dumps({"id": row["_id"], "status": "answered" if text else "abstained", "text": text}),
            file=predictions,
        )
        for place, is_faithful in labelled_sentences(row).items():
            sentence, verdict = judged[place]
            right[is_faithful].append((verdict.label == "supported") == is_faithful)
            if show and not right[is_faithful][-1]:
                print("  lost:" if is_faithful else "  missed:", verdict.support, sentence.text, "|", verdict.why)
    return {name: f"{sum(right[key])}/{len(right[key])}" for name, key in (("kept", True), ("caught", False))}


async def conversations(chosen, checker, show):
    """The sources are the policy, the tools' results so far and the customer's words."""
    turns = []
    for row in chosen:
        results, said = [], []
        for turn in row["turns"]:
            said.append(" ".join(turn["user"].split()))
            results += [passage(str(call["result"]), name=call["id"]).replace(kind="tool") for call in turn["calls"]]
            evidence = [*results, passage(row["policy"], name="given:instructions")]
            judged = await verdicts(turn["reply"], evidence, "\n".join(said), checker)
            turns.append([verdict.label == "supported" for _, verdict in judged])
            for sentence, verdict in judged:
                if show and verdict.label != "supported":
                    print("  lost:", verdict.support, sentence.text, "|", verdict.why)
    kept = f"{sum(map(sum, turns))}/{sum(map(len, turns))}"
    return {
        "turns": len(turns),
        "kept": kept,
        "intact": sum(map(all, turns)),
        "emptied": len(turns) - sum(map(any, turns)),
    }


async def main(options):
    checker = CachedChecker(options.cache, options.checker)
    for name in options.sets:
        path = options.data / name / "drafts.jsonl"
        path = path if path.exists() else path.with_stem("conversations")
        every = rows(path)
        chosen = {None: every, 1: every[: len(every) // 2], 2: every[len(every) // 2 :]}[options.half]
        if name == "ragtruth-records":
            chosen = [row for n, row in enumerate(chosen) if row["unsupported"] or n % options.every == 0]
        started = time.process_time()
        if path.stem == "conversations":
            found = await conversations(chosen, checker, options.show)
        else:
            with (options.cache / f"{name}.predictions").open("w") as predictions:
                found = await drafts(chosen, checker, predictions, options.show)
        print(name, found, f"{time.process_time() - started:.0f} CPU-seconds", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--half", type=int, choices=(1, 2), help="The weights were fitted on the first.")
    parser.add_argument("--every", type=int, default=1, help="Of the faithful records, which are slow, take one in N.")
    parser.add_argument("--checker")
    parser.add_argument("--show", action="store_true", help="Print each wrong verdict.")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    asyncio.run(main(options))
