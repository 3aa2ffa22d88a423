"""What other providers add to OpenAI's Chat Completions, and LangChain's client leaves out in both directions.

DeepSeek, llama.cpp and vLLM give their reasoning as text. OpenRouter adds signed `reasoning_details`, and the reason
for which the provider behind it finished. Gemini signs a tool call in its `extra_content`.
"""

from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_openai_messages
from langchain_openai.chat_models.base import BaseChatOpenAI

from cragline.models.chat.replies import PIECES

Json = dict[str, Any]

#: Options that a server complains of when a tool call comes back without state, as one by another model does.
NO_REASONING, NO_SIGNATURE = "no reasoning", "no signature"

_REASONING = ("reasoning_content", "reasoning", "reasoning_details")
#: Our own field: each tool call's `extra_content`, by its id.
_CALLS = "tool_call_extras"
#: What Gemini documents for a call that it did not make.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def keep_additions(model: BaseChatOpenAI) -> None:
    """Wrap the two methods that LangChain's own clients for these providers override. `model` is a copy."""
    convert_chunk, convert_whole = model._convert_chunk_to_generation_chunk, model._create_chat_result

    def on_chunk(chunk: Json, *more: Any) -> Any:
        converted = convert_chunk(chunk, *more)
        if converted and chunk.get("choices"):
            _keep(chunk["choices"][0], converted.message)
        return converted

    def on_whole(response: Any, *more: Any) -> Any:
        converted = convert_whole(response, *more)
        choices = (response if isinstance(response, dict) else response.model_dump())["choices"]
        for choice, generation in zip(choices, converted.generations, strict=True):
            _keep(choice, generation.message)
        return converted

    vars(model).update({convert_chunk.__name__: on_chunk, convert_whole.__name__: on_whole})


def _keep(choice: Json, message: BaseMessage) -> None:
    said = choice.get("delta") or choice.get("message") or {}
    message.additional_kwargs.update({name: said[name] for name in _REASONING if said.get(name)})
    if signed := [call for call in said.get("tool_calls") or [] if call.get("extra_content")]:
        # Only the first call of a reply is signed, and one that comes without an id is named by its place.
        message.additional_kwargs[_CALLS] = {call.get("id") or "call_1": call["extra_content"] for call in signed}
    message.response_metadata.update(
        {name: choice[name] for name in ("native_finish_reason", PIECES) if choice.get(name)}
    )


def restored(messages: Sequence[BaseMessage], refused: Collection[str]) -> list[Json] | None:
    """Return the messages as they are to be sent, or None if they need nothing that LangChain would leave out."""
    plain = convert_to_openai_messages(
        [message.model_copy(update={"content": str(message.text)}) for message in messages]
    )
    sent = [_restore(wire, message.additional_kwargs, refused) for wire, message in zip(plain, messages, strict=True)]
    return None if sent == plain else sent


def _restore(message: Json, kept: Json, refused: Collection[str]) -> Json:
    if message["role"] != "assistant":
        return message
    message = message | {name: kept[name] for name in _REASONING if name in kept}
    if NO_REASONING in refused:
        message.setdefault("reasoning_content", "")
    if calls := message.get("tool_calls"):
        extras = kept.get(_CALLS) or ({calls[0]["id"]: _UNSIGNED} if NO_SIGNATURE in refused else {})
        additions = {call_id: {"extra_content": extra} for call_id, extra in extras.items()}
        message["tool_calls"] = [call | additions.get(call["id"], {}) for call in calls]
    return message
