import json
import re
import signal
import subprocess
import sys

import httpx
import pytest
from typer.testing import CliRunner

from cragline import UsageError
from cragline.cli import application

BOT = '''
from cragline import Agent, tool
from cragline.testing import ScriptedModel
from langchain_core.messages import AIMessage

@tool(effect="write")
def refund(order_id: str) -> str:
    """Refund an order."""
    return f"Order {order_id} was refunded."

asks = AIMessage("", tool_calls=[{"id": "1", "name": "refund", "args": {"order_id": "A17"}}])
agent = Agent(model=ScriptedModel(asks), tools=[refund])
'''


def cragline(*arguments):
    return CliRunner().invoke(application(), arguments, catch_exceptions=False).stdout


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_keys_are_made_listed_without_their_secret_and_revoked():
    key = cragline("keys", "create", "ada", "--tenant", "acme", "--roles", "hr", "--scopes", "traces,ask").strip()
    [listed] = json.loads(cragline("keys", "list", "--json"))["keys"]
    assert re.fullmatch(f"crag_{listed['id']}_[0-9a-f]{{48}}", key) and key[-48:] not in str(listed)
    assert cragline("keys", "list") == f"{listed['id']}  acme/ada  roles hr  scopes ask,traces\n"
    cragline("keys", "revoke", listed["id"])
    assert "ended" in cragline("keys", "list")
    with pytest.raises(UsageError, match="choose among ask, documents"):
        cragline("keys", "create", "ada", "--scopes", "admin")
    with pytest.raises(UsageError, match="no key nope"):
        cragline("keys", "revoke", "nope")


def test_an_applications_agent_is_served_as_configured_until_it_is_told_to_stop(tmp_path):
    (tmp_path / "bot.py").write_text(BOT)
    (tmp_path / "cragline.toml").write_text("[server]\nmax_request_bytes = 100\n")
    headers = {"Authorization": f"Bearer {cragline('keys', 'create', 'ada').strip()}"}
    command = [sys.executable, "-m", "cragline", "serve", "--agent", "bot:agent", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
            with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
                assert client.get("/readyz").status_code == client.get("/").status_code == 200
                assert client.post("/v1/ask", json={"question": "Refund A17"}).json()["pending"]["tool"] == "refund"
                assert client.post("/v1/ask", json={"question": "a" * 100}).status_code == 413
        finally:
            server.send_signal(signal.SIGTERM)
        printed, logged = server.communicate()
    assert (server.returncode, printed) == (0, "") and "shutdown complete" in logged
