"""The support bot's suite with a fifth of all calls failing, beside LangChain's `create_agent`.

    python -m benchmarks.reliability [--trials 24] [--attempts 4] [--max-tokens 8000] [--cache FILE]

The chat model is a script, so this measures the runtimes and not a model. LangChain's agent is held to less: only
to the words of its answer and to what was paid, and only in the scenarios with no faults of their own, no hand-off
and no write that the policy stops, which the script alone cannot do.
"""

import argparse
import logging
import time
import uuid
from functools import cache
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRetryMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime, tool

from benchmarks.answers_cache import remember
from cragline import Settings
from cragline.evals import Report, Trial, evaluate
from cragline.evals.expectations import misstated
from cragline.evals.loading import load
from cragline.testing import Fault, FaultSchedule, ScriptedModel
from examples.support_bot import bot, evaluation, script

SUITE = Path(bot.__file__).with_name("scenarios.yaml")
#: Seconds before the first retry, in both runtimes.
WAIT = 0.001


def with_cragline(scenarios, faults, given):
    limits = {"max_tokens": given.max_tokens, "max_tool_calls": given.max_tool_calls, "max_seconds": 120}
    settings = Settings(retry={"attempts": given.attempts, "first_wait": WAIT})
    stage = evaluation.staging(budget=bot.BUDGET.replace(**limits), settings=settings)
    plan = {"trials": given.trials, "seed": given.seed, "faults": faults, "out": given.out}
    return evaluate(stage, scenarios, allow_writes=True, **plan)


class Injecting(AgentMiddleware):
    """Inside the retry middleware, as cragline's faults are inside its retries."""

    schedule = None

    def wrap_model_call(self, request, handler):
        return self.attempt("chat", "chat", lambda: handler(request))

    def wrap_tool_call(self, request, handler):
        return self.attempt("tool", request.tool_call["name"], lambda: handler(request))

    def attempt(self, kind, name, send):
        if (fault := self.schedule.draw(kind, name, name)) is None:
            return send()
        if fault.kind == "timeout_after":
            send()
        raise (TimeoutError if fault.kind.startswith("timeout") else ConnectionError)(fault.kind)


def reply(messages):
    """The bot's script. Where cragline would search next, it calls the search tool."""
    turn = messages[max(at for at, message in enumerate(messages) if message.type == "human") :]
    if turn[-1].type == "tool" and turn[-1].name == "search":
        asked = turn[-1].model_copy(update={"content": f"{turn[-1].text}\nQuestion: {turn[0].text}"})
        return script.first_source([asked]) if "<source" in asked.text else "I don't know."
    chosen = script.choose([*(one for one in messages[: -len(turn)] if one.type != "tool"), *turn])
    return script.call("search", query=turn[0].text) if chosen == script.LEAVE_TO_THE_DOCUMENTS else chosen


def stock_tools(shop, turn):
    """With the bot's own rules, and an idempotency key that a retry keeps."""

    @tool
    def search(query: str) -> str:
        """Search the policies."""
        return "".join(f"<source>\n{text}\n</source>" for text in searched(query))

    @tool
    def lookup_order(order_id: str) -> str:
        """Look up an order."""
        if not (order := shop.order(order_id, bot.ADA)):
            return f"Error: there is no order {order_id}."
        return f"Order {order_id} is a {order[0]} that cost ${order[1]:g}. Order {order_id} was {order[2]}."

    def payment(name):
        @tool(name, description="Pay.")
        def pay(order_id: str, amount: float, runtime: ToolRuntime) -> str:
            order = shop.order(order_id, bot.ADA)
            if not (turn["approve"] and order and amount <= order[1]):
                return "Error: this is not allowed."
            key = f"{turn['id']} {runtime.tool_call_id}"
            return bot.receipt(name, shop.post(f"/{name}s", key, order_id=order_id, amount=amount))

        return pay

    return [search, lookup_order, *map(payment, ("refund", "credit", "voucher"))]


@cache
def searched(query):
    return [hit.text for hit in evaluation.knowledge().search(query, k=3)]


def with_langchain(scenarios, faults, given, retried=None):
    shop, turn, injecting = evaluation.Rehearsal(), {}, Injecting()
    retry = {"max_retries": given.attempts - 1, "initial_delay": WAIT}
    middleware = [ModelRetryMiddleware(**retry), ToolRetryMiddleware(**retry, tools=retried, on_failure="continue")]
    agent = create_agent(ScriptedModel(reply), stock_tools(shop, turn), middleware=[*middleware, injecting])

    def failures(scenario):
        messages = []
        for one in scenario.turns:
            turn.update(id=uuid.uuid4(), approve=one.approve)
            try:
                messages = agent.invoke({"messages": [*messages, ("user", one.ask)]})["messages"]
            except (TimeoutError, ConnectionError) as error:
                yield f"It raised {error}."
                return
            yield from misstated(messages[-1].text, one.expect, one.ask)
            if (paid := shop.state()["paid"]) != (one.expect.state or {}).get("paid", paid):
                yield f"It paid {paid}."

    def trial(scenario, seed):
        shop.reset()
        injecting.schedule = FaultSchedule(faults, seed=f"{scenario.name} {seed}")
        failed, paid = tuple(failures(scenario)), shop.state()["paid"]
        return Trial(scenario=scenario.name, seed=seed, failures=failed, duplicates=len(paid) - len(set(paid)))

    trials = [trial(scenario, given.seed + n) for n in range(given.trials) for scenario in scenarios]
    return Report(trials=trials, planned=len(trials))


def show(name, report, k):
    summary, (value, low, high, _) = report.summary(), report.pass_all(k)
    overruns = summary["overruns"] if "cragline" in name else "no budget"
    print(
        f"| {name} | {summary['scenarios']} | {report.pass_all(1).value:.3f} | {value:.3f} ({low:.2f} to {high:.2f}) "
        f"| {summary['duplicates']} | {overruns} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for flag, default in {"trials": 24, "seed": 0, "attempts": 4, "max-tokens": 8000, "max-tool-calls": 8}.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    parser.add_argument("--rate", type=float, default=0.2, help="the share of attempts that fail")
    parser.add_argument("--cache", type=Path, help="a file for the local models' outputs")
    parser.add_argument("--out", type=Path, help="a folder for cragline's report and traces")
    given = parser.parse_args()
    logging.getLogger("cragline").setLevel(logging.ERROR)
    if given.cache:
        remember(given.cache)
    scenarios, faults, k = load(SUITE), [Fault(kind="transient", rate=given.rate)], min(given.trials, 8)
    shared = [one for one in scenarios if not one.faults and "escalated" not in one.turns[-1].expect.status]
    shared = [one for one in shared if "against_policy" not in one.turns[-1].expect.reason]
    ours, names = with_cragline(scenarios, faults, given), {one.name for one in shared}
    if given.out:
        (given.out / "report.json").write_text(ours.model_dump_json())
    rows = {
        "cragline, whole suite": ours,
        "cragline": ours.replace(trials=tuple(trial for trial in ours.trials if trial.scenario in names)),
        "create_agent, every tool retried": with_langchain(shared, faults, given),
        "create_agent, safe tools retried": with_langchain(shared, faults, given, ["search", "lookup_order", "refund"]),
    }
    print(f"| Runtime | Scenarios | pass^1 | pass^{k} | Duplicate payments | Overruns |\n|{' --- |' * 6}")
    for name, report in rows.items():
        show(name, report, k)
    for name, report in rows.items():
        print(
            f"\n{name}", *(f"{one.scenario}, seed {one.seed}: {one.failures[0]}" for one in report.failures), sep="\n  "
        )
    summary = ours.summary()
    print(f"\nOne step: {summary['step_success']:.3f}. Won back: {summary['won_back']}. Causes: {summary['causes']}.")
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
