"""What the graph, gate and journal cost for one turn, beside the recipe's graph with its SQLite saver.

    python benchmarks/speed/turn.py SET STORE

SET has a queries.jsonl, and STORE holds its corpus. Of the peers, this needs only langgraph-checkpoint-sqlite. Both
sides get the same scripted model, and answer each question in turn. The second pass is timed, in which every search is
answered from memory, and so is the completing of lists and tables unless --wholes is given.
"""

import argparse
import statistics
import tempfile
import time
from functools import cache, wraps
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from recipe_graph import GRADED, recipe_graph
from script import Scripted
from side import rows

from cragline import Agent, Knowledge
from cragline.knowledge import wholes


def remembered(method):
    results = {}

    @wraps(method)
    def remembering(*given, **named):
        # The text of sixteen passages would take longer to spell out than to look up.
        key = repr([[part.id for part in value] if isinstance(value, tuple) else value for value in given]), repr(named)
        if key not in results:
            results[key] = method(*given, **named)
        return results[key]

    return remembering


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("store")
    parser.add_argument("--questions", type=int, default=40)
    parser.add_argument("--wholes", action="store_true")
    options = parser.parse_args()
    every = rows(options.set / "queries.jsonl")
    questions = [row for row in every[len(every) // 2 :] if row["metadata"]["answerable"]][: options.questions]
    model, knowledge = Scripted(), Knowledge(options.store, create=False)
    agent, models = Agent(knowledge, model), knowledge.models
    for part, method in (knowledge, "retrieve"), (knowledge, "mendings"), (models.reranker, "score"):
        setattr(part, method, remembered(getattr(part, method)))
    if not options.wholes:
        wholes.grow = remembered(wholes.grow)

    @cache
    def retrieve(question):
        return [hit.text for hit in knowledge.search(question, GRADED, rerank=False)]

    with tempfile.TemporaryDirectory() as folder, SqliteSaver.from_conn_string(f"{folder}/saved.db") as saver:
        graph = recipe_graph(retrieve, model, saver)
        sides = {
            "cragline": lambda question, _: agent.ask(question).status == "answered",
            "recipe": lambda question, thread: graph.invoke({"question": question}, thread)["answer"] is not None,
        }
        for visit in "first", "again":
            turns = [{name: _timed(ask, model, row, visit) for name, ask in sides.items()} for row in questions]
    turns = [turn for turn in turns if all(side["answered"] for side in turn.values())]
    for clock in "cpu", "wall":
        ours, theirs = (statistics.median(turn[name][clock] for turn in turns) for name in sides)
        print(f"{clock}, median of {len(turns)}: cragline {ours:.1f} ms, recipe {theirs:.1f} ms: {theirs / ours:.2f}x")


def _timed(ask, model, row, visit):
    model.expect(row)
    wall, cpu = time.perf_counter(), time.process_time()
    answered = ask(row["text"], {"configurable": {"thread_id": visit + row["_id"]}})
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return {"answered": answered, "cpu": 1000 * cpu, "wall": 1000 * wall}


if __name__ == "__main__":
    main()
