"""A real server on a free loopback port, in a thread."""

import json
import socket
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx
import uvicorn

from cragline.serve import Serving, application
from cragline.storage.keys import Keys

LEAVE = "How long is parental leave?"
EVERYTHING = ("ask", "documents", "traces", "metrics")


class Server:
    def __init__(self, app, agent=None, **options):
        self.agent, self._clients = agent, ExitStack()
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.address = self._socket.getsockname()
        self.url = f"http://127.0.0.1:{self.address[1]}"
        self._uvicorn = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=60, **options))
        self._thread = threading.Thread(target=self._uvicorn.run, args=[[self._socket]])

    def __enter__(self):
        self._thread.start()
        until(lambda: self._uvicorn.started or not self._thread.is_alive())
        return self

    def __exit__(self, *_):
        self._clients.close()
        self.shut_down()
        self._thread.join()
        self._socket.close()

    def shut_down(self):
        self._uvicorn.should_exit = True

    @property
    def connections(self):
        return self._uvicorn.server_state.connections

    @property
    def is_listening(self):
        return self._socket.fileno() >= 0

    def key(self, principal, scopes=EVERYTHING):
        return Keys(self.agent._world.runs.database).create(principal, scopes)

    def client(self, principal=None, scopes=EVERYTHING, *, bearer=None):
        bearer = self.key(principal, scopes) if principal else bearer
        headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
        client = httpx.Client(base_url=self.url, headers=headers, timeout=120, verify=False, trust_env=False)
        return self._clients.enter_context(client)

    @contextmanager
    def begun(self, path, body, headers=None, *, length=None):
        """A request that is never read, and whose client hangs up when the block ends."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = {"Host": "localhost", "Content-Type": "application/json", "Content-Length": length or len(body)}
        lines = "".join(f"{name}: {value}\r\n" for name, value in (head | (headers or {})).items())
        with socket.create_connection(self.address) as connection:
            connection.sendall(f"POST {path} HTTP/1.1\r\n{lines}\r\n".encode() + body)
            yield connection


def serving(agent, **settings):
    return Server(application(agent, Serving(**settings)), agent)


def until(condition):
    """Its value, once it has one. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def ask(client, question=LEAVE, key=None, **body):
    reply = client.post("/v1/ask", json={"question": question, **body}, headers={"Idempotency-Key": key} if key else {})
    assert reply.status_code == 200, reply.text
    return events(reply.text) if body.get("stream") else reply.json()


def events(text):
    frames = (frame.split("\n") for frame in text.split("\n\n") if frame.startswith("event"))
    return [(name.removeprefix("event: "), json.loads(data.removeprefix("data: "))) for name, data in frames]


def problem(reply):
    return reply.status_code, reply.json()["error"]["code"]
