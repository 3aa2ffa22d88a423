"""A backend in memory, its tools, and the words for scripting a model that calls them."""

from itertools import count

from langchain_core.messages import AIMessage

from cragline import Principal, Settings, tool
from cragline.testing import ScriptedModel
from cragline.tools import NotFound, ToolContext

ADA = Principal(id="ada", roles=["customer"])
BO = Principal(id="bo", roles=["customer"])
SAM = Principal(id="sam", roles=["supervisor"])
QUICK = Settings(retry={"first_wait": 0})
SHIPPED = "Order A17 was shipped on 3 May."
REFUNDED = "Order A17 was refunded."

_ids = count()


class Bank:
    """Each request meets the next of `faults`: an error before the effect, or `after(error)`."""

    def __init__(self, *faults):
        self.faults, self.requests, self.paid = list(faults), [], []

    def refund(self, **options):
        @tool(**options)
        def refund(order_id: str, amount: float, ctx: ToolContext) -> str:
            """Refund an order."""
            self.requests.append(ctx.idempotency_key)
            fault = self.faults.pop(0) if self.faults else None
            if isinstance(fault, Exception):
                raise fault
            if not (options.get("idempotent") and ctx.idempotency_key in self.paid):
                self.paid.append(ctx.idempotency_key)
            if fault:
                fault()
            return f"Order {order_id} was refunded."

        return refund

    def lookup(self, **options):
        @tool(effect="read", **options)
        def lookup(order_id: str) -> str:
            """Look up an order."""
            self.requests.append(order_id)
            if self.faults and (fault := self.faults.pop(0)):
                raise fault
            if not order_id.startswith("A"):
                raise NotFound(f"No row {order_id} in shop.orders_v2.")
            return f"Order {order_id} was shipped on 3 May."

        return lookup


def after(error):
    def fail():
        raise error

    return fail


def calls(name, **arguments):
    return AIMessage("", tool_calls=[{"id": f"call_{next(_ids)}", "name": name, "args": arguments}])


def together(*replies):
    return AIMessage("", tool_calls=[call for reply in replies for call in reply.tool_calls])


def refunds(order_id="A17", amount=20):
    return calls("refund", order_id=order_id, amount=amount)


def in_turn(*replies):
    """A model that gives each run these replies in order, going by how many of its calls have been answered."""
    return ScriptedModel(
        lambda messages: replies[sum(message.type == "ai" and bool(message.tool_calls) for message in messages)]
    )


def refunder():
    return in_turn(refunds(), REFUNDED)


def decide(agent, answer, principal=SAM, approve=True):
    return agent.resume(answer.run_id, approval_id=answer.pending.id, approve=approve, principal=principal)


def outcomes(answer):
    return [effect.outcome for effect in answer.effects]
