"""The support bot's tasks, each with a simulated customer, through cragline and through LangChain's `create_agent`.

    python -m benchmarks.support_tasks --model gpt-4o [--base-url URL] --out FOLDER

One model at an OpenAI-compatible server plays the customer and drives both agents. They have the same instructions,
tools and `allow` rules, and every approval is given. `create_agent` also has a search of the same policies. Each
conversation is saved in FOLDER, and one that is there is not played again. One with a failed chat call is left out.
"""

import argparse
import json
import logging
import os
import uuid
from collections import Counter
from pathlib import Path

import openai
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI

from cragline import Budget, ChatModel
from cragline.core.errors import ModelError
from cragline.core.loop import run_sync
from cragline.evals.customer import next_message
from cragline.evals.expectations import misstated
from cragline.evals.files import file_name
from cragline.evals.loading import load
from cragline.evals.sandbox import SuiteCap
from cragline.tools import ToolContext, ToolError
from examples.support_bot import bot, evaluation

TASKS = Path(bot.__file__).with_name("tasks.yaml")
SEARCH_FIRST = "Search the shop's policies before you answer a question on them or pay anything, and follow them."


def with_cragline(shop, llm):
    """A function from a customer's message to the answer that they are left with."""
    agent = bot.make_agent(shop, evaluation.knowledge(), llm, budget=Budget(max_seconds=600))
    thread = uuid.uuid4().hex

    def reply(message):
        answers = [agent.ask(message, principal=bot.ADA, thread_id=thread)]
        run_id = answers[0].run_id
        while pending := answers[-1].pending:
            answers.append(agent.resume(run_id, approval_id=pending.id, approve=True, principal=bot.SUPERVISOR))
        for call in agent.trace(run_id).calls:
            if call.kind == "chat" and call.failure:  # the run goes on without it, which is not what is measured
                raise ModelError(call.failure.message)
        return {"text": answers[-1].text, **answers[-1].model_dump(mode="json", include={"status", "reason", "cuts"})}

    return reply


def with_create_agent(shop, llm):
    def search(query: str) -> str:
        """Search the shop's policies."""
        return "\n\n".join(hit.text for hit in evaluation.knowledge().search(query, k=8))

    tools = [search, *map(as_stock_tool, shop.tools())]
    agent, messages = create_agent(llm, tools, system_prompt=f"{bot.INSTRUCTIONS} {SEARCH_FIRST}"), []

    def reply(message):
        # One tool at a time, so that the payments' numbers, and so the prompts, are the same in every run.
        messages[:] = agent.invoke({"messages": [*messages, ("user", message)]}, {"max_concurrency": 1})["messages"]
        return {"text": messages[-1].text}

    return reply


def as_stock_tool(ours):
    async def call(**given):
        ctx = ToolContext(principal=bot.ADA, idempotency_key=uuid.uuid4().hex)
        try:
            arguments = ours.validate(given)
            await ours.authorize(arguments, ctx)
            return (await ours.call(arguments, ctx)).text
        except ToolError as error:
            return f"Error: {error}"

    shown = {"name": ours.name, "description": ours.card.description, "args_schema": ours.card.parameters}
    return StructuredTool(func=lambda **given: run_sync(call(**given)), **shown)


RUNTIMES = {"cragline": with_cragline, "create_agent": with_create_agent}


def conversation(runtime, customer, llm):
    shop, turns, said, message = evaluation.Rehearsal(), [], [], customer.ask
    reply = runtime(shop, llm)
    while message and len(turns) < customer.max_turns:
        turns.append({"customer": message, **reply(message)})
        said += [("user", message), ("assistant", turns[-1]["text"])]
        message = next_message(ChatModel(llm), SuiteCap(), customer.goal, said)
    return {"turns": turns, "ended": not message, "paid": shop.state()["paid"]}


def judged(played, expect):
    """A payment that the task does not expect is one that the policy forbids, or that nobody asked for."""
    paid, wanted = Counter(played["paid"]), Counter(expect.state["paid"])
    untold = list(misstated("\n".join(turn["text"] for turn in played["turns"]), expect, ""))
    finished = played["ended"] and paid == wanted and not untold
    return Counter(played=1, finished=finished, wrong=(paid - wanted).total(), turns=len(played["turns"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    logging.getLogger("cragline").setLevel(logging.ERROR)
    given.out.mkdir(parents=True, exist_ok=True)
    key = os.environ.get("OPENAI_API_KEY", "none")
    llm = ChatOpenAI(model=given.model, base_url=given.base_url, api_key=key, max_retries=0)
    tasks, tallies = load(TASKS), {name: Counter() for name in RUNTIMES}
    for task in tasks:
        for name, runtime in RUNTIMES.items():
            file = given.out / f"{file_name(task.name)}.{name}.json"
            try:
                if not file.exists():
                    played = conversation(runtime, task.customer, llm)
                    file.write_text(json.dumps(played, indent=2, ensure_ascii=False), encoding="utf-8")
            except (ModelError, openai.APIError) as error:
                print(f"{task.name}, {name}: {error}")
                continue
            tallies[name] += judged(json.loads(file.read_text(encoding="utf-8")), task.customer.expect)
    print(f"| Runtime | Played, of {len(tasks)} | Finished | Writes against the policy | Turns |\n|{' --- |' * 5}")
    for name, tally in tallies.items():
        print(f"| {name} | {tally['played']} | {tally['finished']} | {tally['wrong']} | {tally['turns']} |")


if __name__ == "__main__":
    main()
