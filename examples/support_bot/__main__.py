"""A conversation with the support bot:    python -m examples.support_bot [--model openai:gpt-4o-mini] [--chat]"""

import argparse
import tempfile
import textwrap
from contextlib import suppress
from pathlib import Path

from examples.support_bot import payments
from examples.support_bot.bot import ADA, SUPERVISOR, Shop, make_agent, policies

#: What Ada says, and what the payment service then does to the requests for which order.
TOUR = [
    ("How long does a refund take to arrive?", None, []),
    ("Where is order A18?", None, []),
    ("I want a refund", None, []),
    ("It is order A17", "A17", ["unavailable", "lost_reply"]),
    ("Refund order A20 too", None, []),
    ("Refund order B20", None, []),
    ("Give me store credit for order A19", "A19", ["lost_reply"]),
    ("Send me a $5 voucher for order A18", "A18", ["lost_reply"]),
    ("Send me a $5 voucher for order A18", None, []),
]


def talk(shop, agent, turns):
    """One conversation, in which a supervisor approves whatever is asked, and clicks twice."""
    for message, order, faults in turns:
        answer = show(agent.ask(message, principal=ADA, thread_id="ada"))
        while pending := answer.pending:
            shop.post("/faults", order_id=order, faults=faults)
            print(f"  (A supervisor approves, twice. The payment service's faults: {', '.join(faults) or 'none'}.)")
            agent.resume(answer.run_id, approval_id=pending.id, approve=True, principal=SUPERVISOR)
            answer = show(agent.resume(answer.run_id, approval_id=pending.id, approve=True, principal=SUPERVISOR))
    print("\nThe payment service has paid:")
    for payment in shop.post("/payments"):
        print(f"  {payment['id']}  {payment['kind']:<8}  {payment['order_id']}  ${payment['amount']:g}")


def tour():
    for turn in TOUR:
        print(f"\nAda: {turn[0]}")
        yield turn


def typed():
    """Until an empty line, or the end of the input."""
    with suppress(EOFError):
        while message := input("\nAda: ").strip():
            yield message, None, []


def show(answer):
    print("Bot:", textwrap.indent(answer.text.replace("\n\n", "\n"), "     ").lstrip())
    print(f"     [{', '.join(filter(None, (answer.status, answer.reason)))}]")
    return answer


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a chat model in place of the script")
    parser.add_argument("--base-url", help="that model's server")
    parser.add_argument("--chat", action="store_true", help="type Ada's messages yourself")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, payments.running() as url, policies(Path(folder) / "store") as docs:
        shop = Shop(folder, url)
        talk(shop, make_agent(shop, docs, given.model, base_url=given.base_url), typed() if given.chat else tour())
