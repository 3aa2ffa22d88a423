"""The world that the manual's examples run in: a folder, and a stand-in on loopback for each address."""

import gc
import logging
import os
import shutil
import signal
import socket
import sys
import threading
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest
import uvicorn

from cragline import Knowledge, Models
from tests import loopback
from tests.conftest import HANDBOOK
from tests.docs import stand_in
from tests.docs.reader import Reader
from tests.vendors import KEY, Provider

#: These begin with nothing but the package.
FROM_SCRATCH = ("README.md", "tutorial.md")


@pytest.fixture
def reader(page, handbook_store, tmp_path, monkeypatch, request):
    Models().warm()  # while the network is still open
    if page.name not in FROM_SCRATCH:
        shutil.copytree(handbook_store, tmp_path / ".cragline")
        shutil.copytree(HANDBOOK, tmp_path / "handbook")
        shutil.copytree(HANDBOOK.parent, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with ExitStack() as stack:
        provider = stack.enter_context(Provider(stand_in.reply))
        stack.enter_context(patch.dict(os.environ, _environment(provider.url)))
        _keep_to(ports := {provider.server_port}, monkeypatch)
        _clean_up_after(stack, monkeypatch, tmp_path)
        served = _serve_in_a_thread(stack, monkeypatch, ports)

        @cache
        def qdrant():
            url = stack.enter_context(loopback.serving(loopback.QdrantStandIn()))
            ports.add(int(url.rpartition(":")[2]))
            return url

        addresses = {
            r"localhost:8000": lambda: f"127.0.0.1:{served[-1]}",
            r"http://localhost:(8080|11434)": lambda: provider.url,
            r"https://qdrant:6333": qdrant,
            r"postgresql://cragline@db/cragline": lambda: request.getfixturevalue("postgres"),
        }
        if "postgresql://cragline@db" in page.read_text(encoding="utf-8"):
            request.getfixturevalue("postgres")  # or skip, before anything has run
        yield Reader(addresses, request.config)


def _environment(url):
    return {
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "TAVILY_API_KEY"), KEY),
        **dict.fromkeys(("OPENAI_API_BASE", "OPENAI_BASE_URL"), f"{url}/v1"),
        **dict.fromkeys(("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"), url),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "*"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }


def _keep_to(ports, monkeypatch):
    """An example that names a real service must fail here, and not reach it."""
    connect, resolve = socket.socket.connect, socket.getaddrinfo

    def connecting(self, address):
        assert address[0] == "127.0.0.1" and address[1] in ports, f"The manual has no stand-in for {address}."
        return connect(self, address)

    def resolving(host, *more, **named):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"The manual has no stand-in for {host}."
        return resolve(host, *more, **named)

    monkeypatch.setattr(socket.socket, "connect", connecting)
    monkeypatch.setattr(socket, "getaddrinfo", resolving)


def _clean_up_after(stack, monkeypatch, folder):
    """An example leaves to the end of its process what a test cannot: open stores, and imported files."""
    opened = Knowledge.__init__

    def opening(self, *given, **named):
        opened(self, *given, **named)
        stack.callback(self.close)

    monkeypatch.setattr(Knowledge, "__init__", opening)
    stack.callback(lambda: [sys.modules.pop(file.stem, None) for file in folder.glob("*.py")])
    stack.callback(gc.set_threshold, *gc.get_threshold())


def _serve_in_a_thread(stack, monkeypatch, ports):
    """`cragline serve` returns at once, and its server listens on a free port until the page ends."""
    served = []

    def run(app, **options):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        served.append(listener.getsockname()[1])
        ports.add(served[-1])
        server = uvicorn.Server(uvicorn.Config(app, **options))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)

    monkeypatch.setattr(uvicorn, "run", run)
    stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
    stack.callback(gc.unfreeze)
    for logger in map(logging.getLogger, ("cragline", "uvicorn")):
        stack.callback(logger.setLevel, logger.level)
    return served
