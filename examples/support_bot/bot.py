"""A shop's support agent: its policies, its orders, and one write of each kind."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated

import httpx
from pydantic import Field

from cragline import Agent, Budget, Knowledge, Principal, tool
from cragline.tools import (
    Approval,
    Forbidden,
    NotFound,
    OutcomeUnknown,
    RateLimited,
    Reconciled,
    ToolContext,
    Unavailable,
)
from examples.support_bot.script import scripted_model

HERE = Path(__file__).parent
ADA = Principal(id="ada", roles=["customer"])
SUPERVISOR = Principal(id="sam", roles=["supervisor"])
BUDGET = Budget(max_iterations=3, max_tokens=8000, max_seconds=120, max_tool_calls=8)
INSTRUCTIONS = (
    "You are the support assistant of Acme, a kitchen shop. Be brief and friendly. You can look up the customer's "
    "orders, answer questions on refunds and shipping, and arrange a refund, store credit or a voucher. Look an order "
    "up before you pay anything for it. If it is not clear which order or which remedy the customer wants, ask."
)

Dollars = Annotated[float, Field(gt=0)]


class Shop:
    """The application's side: an orders database in `folder`, and the client of the payment service."""

    def __init__(self, folder, payments_url, *, timeout=5.0):
        self.folder, self.timeout = Path(folder), timeout
        self.client = httpx.Client(base_url=payments_url, timeout=timeout, trust_env=False)
        #: The conversations that were passed to a person.
        self.tickets = []
        self.folder.mkdir(parents=True, exist_ok=True)
        with closing(self.connect()) as orders:
            orders.executescript((HERE / "orders.sql").read_text())

    def connect(self):
        return sqlite3.connect(self.folder / "orders.db")

    def order(self, order_id, customer):
        """Someone else's order looks like one that does not exist."""
        with closing(self.connect()) as orders:
            query = "SELECT item, total, status FROM orders WHERE id = ? AND customer = ?"
            return orders.execute(query, (order_id, customer.id)).fetchone()

    def orders(self, customer):
        with closing(self.connect()) as orders:
            return orders.execute("SELECT id, item FROM orders WHERE customer = ?", (customer.id,)).fetchall()

    def post(self, path, key=None, **body):
        """Each way to fail has its type. What matters is whether the request can have arrived."""
        try:
            reply = self.client.post(path, json=body, headers={"Idempotency-Key": key} if key else {})
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unavailable("The payment service cannot be reached.") from error
        except httpx.TransportError as error:
            raise OutcomeUnknown("The payment service gave no reply.") from error
        if reply.status_code == 429:
            raise RateLimited("The payment service is busy.", retry_after=float(reply.headers["Retry-After"]))
        if reply.is_error:
            raise {403: Forbidden, 404: NotFound, 503: Unavailable}.get(reply.status_code, OutcomeUnknown)(reply.text)
        return reply.json()

    def hand_off(self, reason: str, transcript: str, evidence: str) -> str:
        """Open a ticket."""
        self.tickets.append({"reason": reason, "transcript": transcript, "evidence": evidence})
        return f"Ticket {len(self.tickets)} is open."

    def tools(self):
        def within_own_order(order_id, amount, ctx):
            order = self.order(order_id, ctx.principal)
            return order is not None and amount <= order[1]

        def cancel_credit(order_id, ctx):
            payment = self.post("/cancellations", ctx.idempotency_key, order_id=order_id)
            return Reconciled.happened(receipt("Store credit", payment)) if payment else Reconciled.never()

        pays = {"allow": within_own_order, "approval": Approval(roles=["supervisor"]), "timeout": self.timeout}

        @tool(effect="read")
        def list_orders(ctx: ToolContext) -> str:
            """List the customer's orders."""
            listed = [f"Order {order_id} is a {item}." for order_id, item in self.orders(ctx.principal)]
            return "\n".join(listed) or "The customer has no orders."

        @tool(effect="read")
        def lookup_order(order_id: str, ctx: ToolContext) -> str:
            """Look up an order."""
            if not (order := self.order(order_id, ctx.principal)):
                raise NotFound(f"There is no order {order_id}.")
            item, total, status = order
            return f"Order {order_id} is a {item} that cost ${total:g}. Order {order_id} was {status}."

        # The service acts once on a key, so a retry is safe.
        @tool(effect="write", label="the refund of ${amount} for order {order_id}", idempotent=True, **pays)
        def refund(order_id: str, amount: Dollars, ctx: ToolContext) -> str:
            """Refund an order."""
            return receipt("Refund", self.post("/refunds", ctx.idempotency_key, order_id=order_id, amount=amount))

        # No retry is safe, but the service can be asked.
        @tool(effect="write", label="the credit of ${amount} for order {order_id}", reconcile=cancel_credit, **pays)
        def credit(order_id: str, amount: Dollars, ctx: ToolContext) -> str:
            """Give store credit for an order."""
            return receipt("Store credit", self.post("/credits", ctx.idempotency_key, order_id=order_id, amount=amount))

        # Neither: after a silence, only a person can find out.
        @tool(effect="write", label="the voucher of ${amount} for order {order_id}", **pays)
        def voucher(order_id: str, amount: Dollars) -> str:
            """Email a voucher for a late order."""
            return receipt("Voucher", self.post("/vouchers", order_id=order_id, amount=amount))

        return [list_orders, lookup_order, refund, credit, voucher]


def receipt(what, payment):
    return f"{what} {payment['id']} of ${payment['amount']:g} was issued for order {payment['order_id']}."


def policies(store):
    knowledge = Knowledge(store)
    knowledge.ingest(HERE / "policies")
    return knowledge


def make_agent(shop, knowledge, model=None, **options):
    """With no `model`, a script stands in for one."""
    options = {"tools": shop.tools(), "hand_off": shop.hand_off, "budget": BUDGET, **options}
    return Agent(knowledge, model or scripted_model(), instructions=INSTRUCTIONS, **options)
