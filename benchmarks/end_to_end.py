"""A set's questions through cragline and through a plain top-8 pipeline, with the same chat model.

    python benchmarks/end_to_end.py SET STORE --base-url URL [--model openai:gpt-4o] > answers.jsonl

It prints both answers to each question, for a reader to compare, and how many chat calls cragline made.
"""

import argparse
import json
from itertools import islice
from pathlib import Path

from cragline import Agent, Budget, ChatModel, Knowledge, ModelError
from cragline.core.chat import ChatRequest, Message
from cragline.core.loop import run_sync

PLAIN = "Answer the question from the context. If the context does not hold the answer, say that you don't know."


def plain(knowledge, model, question, history=()):
    """One search and one call, with nothing checked. None if the call fails."""
    hits = knowledge.search(question, k=8, history=history)
    context = "\n\n".join(f"[{n}] {hit.title}\n{hit.text}" for n, hit in enumerate(hits, 1))
    asked = Message(role="user", content=f"{context}\n\nQuestion: {question}")
    messages = Message(role="system", content=PLAIN), *(Message(**earlier) for earlier in history), asked
    request = ChatRequest(purpose="plain", messages=messages, max_output_tokens=1024)
    try:
        return run_sync(model.complete(request)).text
    except ModelError:
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("store")
    parser.add_argument("--model", default="openai:gpt-4o")
    parser.add_argument("--base-url")
    parser.add_argument("--rows", type=int)
    given = parser.parse_args()
    model = ChatModel(given.model, base_url=given.base_url)
    with Knowledge(given.store) as knowledge, (given.set / "queries.jsonl").open(encoding="utf-8") as lines:
        knowledge.ingest(given.set / "files")
        agent = Agent(knowledge, model, budget=Budget(max_seconds=1800))
        for row in map(json.loads, islice(lines, given.rows)):
            question, history = row["text"], row["metadata"].get("history", ())
            answer = agent.ask(question, history=history or None).model_dump(mode="json")
            both = {
                "id": row["_id"],
                "question": question,
                "plain": plain(knowledge, model, question, history),
                **answer,
            }
            print(json.dumps(both), flush=True)


if __name__ == "__main__":
    main()
