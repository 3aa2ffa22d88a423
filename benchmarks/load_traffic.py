"""The tenants of load.py: their documents, and the people who talk to them."""

import asyncio
import itertools
import json
import random
import time
from collections import Counter
from dataclasses import dataclass, field

from cragline import Document, Knowledge, Principal
from cragline.storage.keys import Keys

TENANTS = ("acme", "birch", "cobalt", "dune")
#: A refund may be sent again, a credit can be looked up, and a voucher is neither.
ROUTES = ("refund", "credit", "voucher")
#: The shares of turns that ask for a payment, and that ask about another tenant's documents.
PAYING, PRYING = 0.15, 0.10
#: Seconds after which a client stops trying.
PATIENCE = 90

_orders = itertools.count(1)


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


class Library:
    """SQuAD's articles, dealt out among the tenants. Each document's id starts with its tenant."""

    def __init__(self, data, most_documents=None):
        qrels = (line.split("\t") for line in (data / "squad2/qrels/test.tsv").read_text().splitlines()[1:])
        gold = {query: doc_id for query, doc_id, _ in qrels}
        corpus, asked_about = rows(data / "squad2/corpus.jsonl"), set(gold.values())
        random.Random(0).shuffle(corpus)
        corpus.sort(key=lambda row: row["_id"] not in asked_about)  # so that a few documents still have questions
        self.corpus = corpus[:most_documents]
        titles = dict.fromkeys(row["title"] for row in self.corpus)
        owner_of_title = dict(zip(titles, itertools.cycle(TENANTS)))
        self.owner = {row["_id"]: owner_of_title[row["title"]] for row in self.corpus}
        self.questions = {tenant: [] for tenant in TENANTS}
        for query in rows(data / "squad2/queries.jsonl"):
            if owner := self.owner.get(gold.get(query["_id"])):
                self.questions[owner].append(query["text"])
        self.later = rows(data / "clapnq/corpus.jsonl")

    def stock(self, store, people):
        """Ingest, and give the key of each tenant's users. Every tenant has the same names."""
        names = ["supervisor", "payer", *(f"user-{n}" for n in range(-(-people // len(TENANTS))))]
        with Knowledge(store) as knowledge:
            for tenant in TENANTS:
                own = (row for row in self.corpus if self.owner[row["_id"]] == tenant)
                knowledge.upsert([Document(**document(tenant, row)) for row in own], tenant=tenant)
            create = Keys(knowledge.database).create
            return {
                (tenant, name): create(Principal(id=name, tenant=tenant, roles=[name]), ["ask", "documents"])
                for name in names
                for tenant in TENANTS
            }

    def question(self, tenant, chance):
        whose = chance.choice([other for other in TENANTS if other != tenant]) if chance.random() < PRYING else tenant
        return chance.choice(self.questions[whose])


def document(tenant, row):
    return {"id": f"{tenant}/{row['_id']}", "title": row["title"], "text": row["text"]}


@dataclass
class Turn:
    tenant: str
    user: str
    #: The same in every tenant, like the user and the thread.
    request_id: str
    question: str
    order: str | None
    asked_at: float = field(default_factory=time.monotonic)
    ended_at: float | None = None
    #: Every id under which a worker acknowledged it.
    run_ids: set[str] = field(default_factory=set)
    answer: dict | None = None
    #: Its worker died and the client did not ask again, so only recovery can finish it.
    left: bool = False


class Traffic:
    """Clients behind a load balancer that picks any ready worker. They retry as the docs tell them to."""

    def __init__(self, workers, keys, library):
        self.workers, self.keys, self.library = workers, keys, library
        self.turns, self.documents, self.replies = [], [], Counter()
        self._asked = Counter()
        self._leaves = itertools.cycle([True, False])

    async def converse(self, tenant, user, until, pause):
        chance = random.Random(f"{tenant} {user}")
        wait = chance.uniform(0, pause)
        while time.monotonic() + wait < until:
            await asyncio.sleep(wait)
            if chance.random() < PAYING:
                await self.approve(await self.wish(tenant, user, chance.choice(ROUTES)))
            else:
                await self._ask(tenant, user, self.library.question(tenant, chance))
            wait = chance.uniform(0.5, 1.5) * pause

    async def wish(self, tenant, user, route):
        order = f"A{next(_orders)}"
        return await self._ask(tenant, user, f"I want a {route} of $20 for order {order}", order)

    async def approve(self, turn, first=None):
        if not (turn.answer and turn.answer["pending"]):
            return
        path = f"/v1/runs/{turn.answer['run_id']}/approvals/{turn.answer['pending']['id']}"
        turn.answer, key = None, self.keys[turn.tenant, "supervisor"]
        async for _, reply in self._tries(path, key, {"approve": True}, first=first):
            if reply.status == 200:
                turn.answer, turn.ended_at = reply.json, time.monotonic()
                return

    async def ingest(self, until, every):
        for tenant, row in zip(itertools.cycle(TENANTS), self.library.later):
            await asyncio.sleep(every)
            if time.monotonic() >= until:
                return
            body = {"documents": [document(tenant, row)]}
            async for _, reply in self._tries("/v1/documents", self.keys[tenant, "supervisor"], body):
                if reply.status == 200:
                    self.documents.append(body["documents"][0]["id"])
                    break

    async def _ask(self, tenant, user, question, order=None):
        self._asked[tenant, user] += 1
        self.turns.append(turn := Turn(tenant, user, f"turn-{self._asked[tenant, user]}", question, order))
        body = {"question": question, "thread_id": "main", "stream": True}
        async for worker, reply in self._tries("/v1/ask", self.keys[tenant, user], body, turn.request_id):
            events = reply.events
            turn.answer = next((event["answer"] for event in events if "answer" in event), None)
            turn.run_ids |= {event["run_id"] for event in [*events, turn.answer or {}] if "run_id" in event}
            self.replies.update(f"stream: {event['error']['code']}" for event in events if "error" in event)
            turn.left = bool(turn.run_ids and not turn.answer and not worker.is_ready and next(self._leaves))
            if turn.answer or turn.left:
                break
        turn.ended_at = time.monotonic()
        return turn

    async def _tries(self, path, key, body, request_id=None, first=None):
        give_up = time.monotonic() + PATIENCE
        while time.monotonic() < give_up:
            worker, first = first or random.choice([one for one in self.workers if one.is_ready]), None
            try:
                reply = await worker.request("POST", path, key, body, request_id)
            except OSError:
                continue
            self.replies[f"{reply.status} {reply.json['error']['code']}" if reply.status >= 400 else reply.status] += 1
            yield worker, reply
            await asyncio.sleep(float(reply.headers.get("retry-after", 1)))
