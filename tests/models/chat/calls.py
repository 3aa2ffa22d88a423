"""The requests that these tests make."""

import asyncio

import pytest

from cragline.core.chat import ChatRequest, Message, ToolSchema
from cragline.core.errors import ModelError
from cragline.models.chat import ChatModel

SCHEMA = {"type": "object", "properties": {"route": {"type": "string"}}, "required": ["route"]}
REFUND = ToolSchema(
    name="refund",
    description="Refund an order.",
    parameters={"type": "object", "properties": {"amount": {"type": "number"}}},
)
ANSWER = "Refunds take thirty days [1]."
ENDLESS = "and on " * 100


def request(cap=64, **fields):
    messages = (Message(role="system", content="Be brief."), Message(role="user", content="How long do refunds take?"))
    return ChatRequest(**{"purpose": "generate", "messages": messages, "max_output_tokens": cap} | fields)


def complete(model, on_text=None, **fields):
    chat = model if isinstance(model, ChatModel) else ChatModel(model)
    return asyncio.run(chat.complete(request(**fields), on_text))


def failure(model, **fields):
    with pytest.raises(ModelError) as raised:
        complete(model, **fields)
    return raised.value
