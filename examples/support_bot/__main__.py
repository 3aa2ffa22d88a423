"""A tour of the support bot:    python -m examples.support_bot [--model openai:gpt-4o-mini]"""

import argparse
import tempfile
import textwrap
from pathlib import Path

from examples.support_bot import payments
from examples.support_bot.bot import ADA, SUPERVISOR, Shop, make_agent, policies

#: What Ada says, and what the payment service then does to the requests for which order.
TOUR = [
    ("How long does a refund take to arrive?", None, []),
    ("Where is order A18?", None, []),
    ("Refund order B20", None, []),
    ("Refund order A17", "A17", ["unavailable", "lost_reply"]),
    ("Give me store credit for order A19", "A19", ["lost_reply"]),
    ("Send me a $5 voucher for order A18", "A18", ["lost_reply"]),
    ("Send me a $5 voucher for order A18", None, []),
]


def tour(shop, agent):
    for message, order, faults in TOUR:
        print(f"\nAda: {message}")
        answer = show(agent.ask(message, principal=ADA))
        if answer.pending:
            shop.post("/faults", order_id=order, faults=faults)
            print(f"  (A supervisor approves, twice. The payment service's faults: {', '.join(faults) or 'none'}.)")
            agent.resume(answer.run_id, approval_id=answer.pending.id, approve=True, principal=SUPERVISOR)
            show(agent.resume(answer.run_id, approval_id=answer.pending.id, approve=True, principal=SUPERVISOR))
    print("\nThe payment service has paid:")
    for payment in shop.post("/payments"):
        print(f"  {payment['id']}  {payment['kind']:<8}  {payment['order_id']}  ${payment['amount']:g}")


def show(answer):
    print("Bot:", textwrap.indent(answer.text.replace("\n\n", "\n"), "     ").lstrip())
    print(f"     [{', '.join(filter(None, (answer.status, answer.reason)))}]")
    return answer


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a chat model in place of the script")
    model = parser.parse_args().model
    with tempfile.TemporaryDirectory() as folder, payments.running() as url:
        shop, knowledge = Shop(folder, url), policies(Path(folder) / "store")
        tour(shop, make_agent(shop, knowledge, model))
        knowledge.close()
