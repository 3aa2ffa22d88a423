"""A request, in LangChain's terms."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from cragline.core.chat import ChatRequest, Message
from cragline.models.chat.state import with_state


def tools_of(request: ChatRequest) -> list[dict[str, Any]]:
    return [{"type": "function", "function": tool.model_dump()} for tool in request.tools]


def asking_for_json(request: ChatRequest) -> tuple[Message, ...]:
    """Asked for even where the server enforces the schema: many enforce it without showing it to the model."""
    if request.reply_schema is None:
        return request.messages
    ask = f"Reply with only a JSON object that fits this JSON Schema: {json.dumps(request.reply_schema)}"
    first, *rest = request.messages
    if first.role == "system":
        return (first.replace(content=f"{first.content}\n\n{ask}"), *rest)
    return (Message(role="system", content=ask), first, *rest)


def without_system_role(messages: Sequence[Message]) -> list[Message]:
    """Make the system's words the user's, and join the user's messages in a row, so that the roles alternate."""
    joined: list[Message] = []
    for message in messages:
        if message.role not in ("system", "user"):
            joined.append(message)
        elif joined and joined[-1].role == "user":
            joined[-1] = joined[-1].replace(content=f"{joined[-1].content}\n\n{message.content}")
        else:
            joined.append(message.replace(role="user"))
    return joined


def convert(message: Message) -> BaseMessage:
    match message.role:
        case "system":
            return SystemMessage(message.content)
        case "user":
            return HumanMessage(message.content)
        case "assistant":
            calls = [{"id": call.id, "name": call.name, "args": call.arguments} for call in message.tool_calls]
            plain = AIMessage(message.content, tool_calls=calls)
            return with_state(plain, message.state) if message.state else plain
        case "tool":
            return ToolMessage(message.content, tool_call_id=message.tool_call_id or "")
