import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: object


@dataclass
class Loopback:
    """A server that gives its queued replies in order, and keeps the requests."""

    url: str = ""
    requests: list = field(default_factory=list)
    replies: list = field(default_factory=list)
    stopping: threading.Event = field(default_factory=threading.Event)

    def reply(self, status=200, body="", headers=None):
        kind = "text/plain" if isinstance(body, str | bytes) else "application/json"
        data = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()

        def send(handler):
            handler.send_response(status)
            for name, value in {"Content-Type": kind, "Content-Length": len(data), **(headers or {})}.items():
                handler.send_header(name, value)
            handler.end_headers()
            handler.wfile.write(data)

        self.replies.append(send)
        return self

    def hang_up(self):
        self.replies.append(lambda handler: None)
        return self

    def stall(self):
        self.replies.append(lambda handler: self.stopping.wait())
        return self


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        loopback, data = self.server.loopback, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        loopback.requests.append(Received(self.command, self.path, headers, json.loads(data) if data else None))
        loopback.replies.pop(0)(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.loopback = Loopback(f"http://127.0.0.1:{http.server_port}")
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http.loopback
        http.loopback.stopping.set()
        http.shutdown()


server = pytest.fixture(serving, name="server")
other_server = pytest.fixture(serving, name="other_server")


@pytest.fixture
def refusing_url():
    """A port that is held, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
