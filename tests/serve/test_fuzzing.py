"""schemathesis against a real server, on PostgreSQL since it refuses more than SQLite does."""

import subprocess
import sys
from pathlib import Path

from cragline import Agent, Knowledge, Principal
from tests.serve.serving import ask, serving

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_500_and_no_reply_outside_the_schema(handbook, postgres, tmp_path):
    with Knowledge(postgres, models=handbook.models) as knowledge, serving(Agent(knowledge)) as server:
        key = server.key(Principal(id="fuzz"))
        client = server.client(bearer=key)
        ask(client, "Hello\0", thread_id="t", where={"a": "\0"})
        assert client.get("/v1/conversations").json()["conversations"][0]["title"] == "Hello"
        assert client.get("/v1/conversations/t").json()["turns"][0]["question"] == "Hello"
        assert client.get("/v1/runs/%00").status_code == client.get("/v1/documents?after=%00").status_code == 422
        assert client.delete("/v1/conversations/t").status_code == 204
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        command += ["-H", f"Authorization: Bearer {key}", "--checks", CHECKS, "--phases", "examples,fuzzing"]
        command += ["--seed", "7", "--max-examples", "6"]
        command += ["--suppress-health-check", "all", "--request-timeout", "120"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        operations = sum(map(len, client.get("/openapi.json").json()["paths"].values()))
    assert done.returncode == 0 and f"Tested: {operations}" in done.stdout, done.stdout
