"""Whether each turn of recorded conversations finishes under a token budget of twice what it uses.

    python -m benchmarks.turn_budgets CONVERSATIONS.jsonl [--times 2] [--limit 5]

A row has `policy` and `turns`. A turn has `user`, `reply` and `calls`, each with `id`, `name`, `arguments`, `result`
and `writes`. Each conversation is played under an ample budget, and again under the tight ones. A turn has finished
if it makes the same chat calls and gives the same answer. The chat model is a script that passes every sentence.
"""

import argparse
import json
import logging
import tempfile
from collections import Counter
from pathlib import Path

from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool

from cragline import Agent, Budget, ChatModel, tool
from cragline.testing import ScriptedModel
from examples.support_bot.script import word_for_word, words

AMPLE = 1_000_000


class Player:
    """Says and returns what was recorded. Its `ChatModel` lasts from one conversation to the next, as in a server."""

    def __init__(self, **fields):
        self.script = ScriptedModel({"act": self._act, "verify": self._rule, "*": "{}"}, **fields)
        self.model, self.turn, self.waiting, self.result = ChatModel(self.script), {}, [], ""

    def _act(self, _):
        if not self.waiting:
            return self.turn["reply"]
        call = self.waiting.pop(0)
        self.result = call["result"]
        return AIMessage("", tool_calls=[{"id": call["id"], "name": call["name"], "args": call["arguments"]}])

    def _rule(self, messages):
        """The test sentences of the verifying call are ruled on word for word."""
        rulings = word_for_word(messages)
        for ruling in rulings["claims"]:
            if words(ruling["quotes"][0]) <= words(self.turn["reply"]) and not ruling["supported"]:
                ruling |= {"kind": "neither", "quotes": []}
        return rulings

    def _tool(self, call):
        schema = {"type": "object", "properties": {name: {} for name in call["arguments"]}}
        described = {"name": call["name"], "description": call["name"].replace("_", " "), "args_schema": schema}
        options = {"effect": "write", "approval": False} if call["writes"] else {"effect": "read"}
        return tool(StructuredTool(func=lambda **_: self.result, **described), **options)

    def play(self, row, budgets):
        """For each turn, its answer and the purposes of its chat calls."""
        calls = {call["name"]: call for turn in row["turns"] for call in turn["calls"]}
        tools = [self._tool(call) for call in calls.values()]
        with tempfile.TemporaryDirectory() as store:
            for self.turn, tokens in zip(row["turns"], budgets, strict=True):
                self.waiting, before = list(self.turn["calls"]), len(self.script.calls)
                budget = Budget(max_tokens=tokens, max_tool_calls=40, max_seconds=900)
                agent = Agent(model=self.model, tools=tools, instructions=row["policy"], budget=budget, store=store)
                answer = agent.ask(self.turn["user"], thread_id="played")
                yield answer, [call.purpose for call in self.script.calls[before:]]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--times", type=float, default=2, help="the budget, as a multiple of what the turn uses")
    parser.add_argument("--limit", type=int, help="how many conversations")
    given = parser.parse_args()
    logging.getLogger("cragline").setLevel(logging.ERROR)
    rows = [json.loads(line) for line in given.conversations.read_text(encoding="utf-8").splitlines()][: given.limit]
    players = {"the tokenizer": Player(), "counts alone": Player(custom_get_token_ids=None)}
    tallies = {name: Counter() for name in players}
    for number, row in enumerate(rows, 1):
        ample = list(Player().play(row, [AMPLE] * len(row["turns"])))
        budgets = [int(given.times * (one.usage.input_tokens + one.usage.output_tokens)) for one, _ in ample]
        for name, player in players.items():
            for turn, (was, now, budget) in enumerate(zip(ample, player.play(row, budgets), budgets, strict=True), 1):
                finished = (was[0].status, was[0].text, was[1]) == (now[0].status, now[0].text, now[1])
                spent = now[0].usage.input_tokens + now[0].usage.output_tokens
                tallies[name] += Counter(turns=1, finished=finished, over=spent > budget)
                if not finished:
                    print(f"With {name}, turn {turn} of row {number} made {now[1]} of {was[1]} in {budget} tokens.")
    print("| Bounded by | Turns | Finished | Over budget |\n" + "| --- " * 4 + "|")
    for name, tally in tallies.items():
        print(f"| {name} | {tally['turns']} | {tally['finished']} | {tally['over']} |")


if __name__ == "__main__":
    main()
