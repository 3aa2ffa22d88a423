import asyncio
import os
import sys

import pytest
from mcp import Client, StdioServerParameters, stdio_client
from typer.testing import CliRunner

from cragline import Document, Principal, UsageError
from cragline.cli import application
from cragline.extending import Hooks, policy
from cragline.serve.mcp import server

LAPTOPS = "How often are laptops replaced?"


def test_the_official_client_asks_and_searches_over_standard_input_with_the_flags_rights(knowledge, tmp_path):
    knowledge.upsert(Document(id="pay", text="The bonus pool is 4% of profit."), roles=["hr"])
    knowledge.upsert(Document(id="deal", text="The bonus for closing the merger is 9,000 euros."), roles=["board"])
    words = ["-m", "cragline", "mcp", "--store", str(tmp_path / "store"), "--roles", "hr"]

    async def talk():
        with (tmp_path / "log").open("w") as log:
            async with Client(
                stdio_client(StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ)), log)
            ) as client:
                return (
                    (await client.list_tools()).tools,
                    await client.call_tool("ask", {"question": LAPTOPS, "thread_id": ""}),
                    await client.call_tool("search", {"query": "bonus", "roles": ["board"], "k": 50}),
                    await client.call_tool("ask", {"question": " "}),
                )

    tools, asked, found, mistake = asyncio.run(talk())

    assert [(tool.name, tool.annotations.read_only_hint) for tool in tools] == [("ask", True), ("search", True)]
    assert asked.structured_content["citations"][0]["doc_id"] == "handbook/it.md"
    documents = [hit["doc_id"] for hit in found.structured_content["hits"]]
    assert (documents[0], "deal" in documents) == ("pay", False)
    assert mistake.is_error
    assert "The question is empty" in mistake.content[0].text


def test_a_search_passes_the_hooks_too(make_agent):
    agent = make_agent(hooks=Hooks(sentence=lambda text, principal: text.replace("16", "some")))

    async def talk():
        async with Client(server(agent, Principal())) as client:
            return await client.call_tool("search", {"query": "parental leave", "k": 1})

    [hit] = asyncio.run(talk()).structured_content["hits"]
    assert "some weeks of parental leave" in hit["text"]


def test_a_search_gives_only_what_the_evidence_policy_keeps(make_agent):
    only_leave = policy("evidence")(lambda question, passages: [one for one in passages if "leave.md" in one.doc_id])

    async def talk():
        async with Client(server(make_agent(extensions=[only_leave]), Principal())) as client:
            return await client.call_tool("search", {"query": "parental leave and laptops", "k": 10})

    assert {hit["doc_id"] for hit in asyncio.run(talk()).structured_content["hits"]} == {"handbook/leave.md"}


def test_a_limit_that_an_applications_own_agent_would_ignore_is_refused():
    with pytest.raises(UsageError, match="leave their flags out"):
        CliRunner().invoke(application(), ["mcp", "--agent", "bot:agent", "--max-tokens", "9"], catch_exceptions=False)
