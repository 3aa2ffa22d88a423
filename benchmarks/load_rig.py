"""The deployment that load.py drives: PostgreSQL, `cragline serve` workers, a chat model and a payment service."""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path

from langchain_core.messages import convert_to_messages

from benchmarks.rewording import rewording, verifying
from examples.support_bot import payments, script
from tests import postgres
from tests.vendors import KEY, Provider, Say

ROOT = Path(__file__).parent.parent
MODEL_SECONDS = 1.0

# The limits are on, so that their cost is measured, and too high to be reached.
CONFIG = """
store = "{store}"
model = "openai:gpt-4o-mini"
base_url = "{chat}/v1"
price = {{ input = 0.15, output = 0.60 }}
cache.enabled = false
daily.cost_usd = 1000

[server.limits]
per_minute = 100_000
user_per_minute = 100_000
"""


class ChatModel(Provider):
    """Speaks OpenAI's protocol, takes a second, and then follows the support bot's script."""

    request_queue_size = 512

    def reply_to(self, exchange):
        self.exchanges.append(exchange)
        time.sleep(MODEL_SECONDS)
        messages = convert_to_messages(exchange.body["messages"])
        if exchange.body.get("tools"):
            reply = script.choose(messages)
            call = None if isinstance(reply, str) else reply.tool_calls[0]
            return Say(tool=(call["name"], json.dumps(call["args"]))) if call else Say(reply)
        if "</claim>" in messages[-1].text:
            return Say(json.dumps(verifying(messages)))
        return Say("{}" if exchange.schema or "</source>" not in messages[-1].text else rewording(messages))


class Payments(ThreadingHTTPServer):
    """Calls `on_payment` when the money has moved and the worker has not yet been told."""

    request_queue_size = 128

    def __init__(self):
        self.service, self.on_payment = payments.Service(), lambda order: None
        pay, paid = self.service.pay, threading.local()

        def watched(kind, body, key):
            paid.order = body["order_id"]
            return pay(kind, body, key)

        class Handler(payments.Handler):
            service = self.service

            def send_response(self, code):  # by now the service's lock is free
                self.server.on_payment(getattr(paid, "order", None))
                super().send_response(code)

        self.service.pay = watched
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Worker:
    def __init__(self, folder, environment):
        folder.mkdir()
        self.log, self.port, self.is_ready = folder / "log", postgres.free_port(), False
        self._environment = environment | {"SHOP_FOLDER": str(folder)}
        self._process = None

    async def start(self):
        command = [sys.executable, "-m", "cragline", "serve", "--port", str(self.port)]
        with self.log.open("a") as log:
            self._process = subprocess.Popen(  # noqa: ASYNC220
                [*command, "--agent", "benchmarks.load_agent:agent"], cwd=ROOT, env=self._environment, stderr=log
            )
        while not self.is_ready:
            if self._process.poll() is not None:
                raise SystemExit(f"A worker did not start:\n{self.log.read_text()}")
            await asyncio.sleep(0.25)
            with suppress(OSError):
                self.is_ready = (await self.request("GET", "/readyz")).status == 200

    def kill(self):
        self.is_ready = False
        if self._process:
            self._process.kill()
            self._process.wait()

    @property
    def megabytes(self):
        """Resident, without the pages of mapped files: the kernel shares those, and takes them back at will."""
        _, resident, mapped, *_ = map(int, Path(f"/proc/{self._process.pid}/statm").read_text().split())
        return (resident - mapped) * os.sysconf("SC_PAGE_SIZE") / 1e6

    @property
    def cpu_seconds(self):
        return sum(map(int, Path(f"/proc/{self._process.pid}/stat").read_text().split()[13:15])) / 100

    async def request(self, method, path, key="", body=None, idempotency_key=None):
        """Over a new connection, and with no library: the client shares the cores with what it measures."""
        data = b"" if body is None else json.dumps(body).encode()
        lines = [f"{method} {path} HTTP/1.0", "Host: 127.0.0.1", f"Authorization: Bearer {key}"]
        lines += ["Content-Type: application/json", f"Content-Length: {len(data)}"]
        lines += [f"Idempotency-Key: {idempotency_key}"] if idempotency_key else []
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write("\r\n".join([*lines, "", ""]).encode() + data)
        received = b""
        with suppress(ConnectionError):
            while more := await reader.read(1 << 16):
                received += more
        writer.close()
        return Reply(received)


class Reply:
    """As much as arrived. `status` is 0 when nothing did."""

    def __init__(self, received):
        head, _, self.body = received.decode(errors="replace").partition("\r\n\r\n")
        first, *lines = head.split("\r\n")
        self.status = int(first.split()[1]) if self.body else 0
        self.headers = dict(line.lower().split(": ", 1) for line in lines) if self.body else {}

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def events(self):
        whole = self.body.split("\n\n")[:-1]
        return [json.loads(frame.partition("data: ")[2]) for frame in whole if "data: " in frame]


class Rig(ExitStack):
    def __init__(self, folder, workers=2):
        super().__init__()
        self.folder, self._count = folder, workers

    def __enter__(self):
        self.postgres = self.enter_context(postgres.throwaway(durable=True))
        self.chat, self.payments = self.enter_context(ChatModel()), self.enter_context(Payments())
        config = self.folder / "cragline.toml"
        config.write_text(CONFIG.format(store=self.postgres.url, chat=self.chat.url))
        environment = os.environ | {
            "CRAGLINE_CONFIG": str(config),
            "CRAGLINE_THREADS": str(max(1, len(os.sched_getaffinity(0)) // self._count)),
            "OPENAI_API_KEY": KEY,
            "PAYMENTS_URL": self.payments.url,
        }
        self.workers = [Worker(self.folder / f"worker-{n}", environment) for n in range(self._count)]
        for worker in self.workers:
            self.callback(worker.kill)
        return self
