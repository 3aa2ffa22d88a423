"""A node, a policy and a hook of your own.

python -m examples.own_node "How often are rigs replaced?"
"""

import re
import sys

from cragline import Agent, Knowledge
from cragline.extending import Hooks, look_up, node, policy

SUSPENDED = {"u13"}


def account(user):
    """Stands for a request to your billing service."""
    return {"active": user not in SUSPENDED}


@node(before="route")
async def front_desk(turn, step):
    if not (await look_up(step, account, user=turn.principal.id))["active"]:
        return turn.refuse("suspended", "Your account is suspended.")
    return turn.but(question=turn.question.replace("rigs", "laptops"))


@policy("evidence")
def no_drafts(question, passages):
    return [passage for passage in passages if passage.metadata.get("status") != "draft"]


def no_addresses(text, principal):
    return re.sub(r"[\w.+-]+@[\w.-]+\w", "[email]", text)


EXTENSIONS = [front_desk, no_drafts]


def make_agent(knowledge):
    return Agent(knowledge, extensions=EXTENSIONS, hooks=Hooks(question=no_addresses))


if __name__ == "__main__":
    print(make_agent(Knowledge(".cragline", create=False)).ask(sys.argv[1]).text)
