"""A request, in LangChain's terms."""

import json
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from cragline.core.chat import ChatRequest, Message


def messages_of(request: ChatRequest) -> list[BaseMessage]:
    messages = request.messages if request.reply_schema is None else _asking_for_json(request)
    return [_convert(message) for message in messages]


def tools_of(request: ChatRequest) -> list[dict[str, Any]]:
    return [{"type": "function", "function": tool.model_dump()} for tool in request.tools]


def _asking_for_json(request: ChatRequest) -> tuple[Message, ...]:
    """Asked for even where the server enforces the schema: many enforce it without showing it to the model."""
    ask = f"Reply with only a JSON object that fits this JSON Schema: {json.dumps(request.reply_schema)}"
    first, *rest = request.messages
    if first.role == "system":
        return (first.replace(content=f"{first.content}\n\n{ask}"), *rest)
    return (Message(role="system", content=ask), first, *rest)


def _convert(message: Message) -> BaseMessage:
    match message.role:
        case "system":
            return SystemMessage(message.content)
        case "user":
            return HumanMessage(message.content)
        case "assistant":
            calls = [{"id": call.id, "name": call.name, "args": call.arguments} for call in message.tool_calls]
            return AIMessage(message.content, tool_calls=calls)
        case "tool":
            return ToolMessage(message.content, tool_call_id=message.tool_call_id or "")
