"""A question as the application hands it over, checked before anything is stored or spent."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import convert_to_messages
from pydantic import JsonValue, ValidationError

from cragline.core.chat import Message
from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import Record, first_fault

MAX_QUESTION_CHARACTERS = 8_000
#: Of a longer history, the latest messages are kept, and the start of each.
MAX_HISTORY_MESSAGES = 200
MAX_MESSAGE_CHARACTERS = 20_000
MAX_ID_CHARACTERS = 256


class Question(Record):
    question: str
    principal: Principal
    thread_id: str | None
    request_id: str | None
    history: tuple[Message, ...] | None
    where: dict[str, JsonValue] | None

    @classmethod
    def of(
        cls,
        text: str,
        *,
        principal: Principal | Mapping[str, Any] | None = None,
        thread_id: object = None,
        request_id: object = None,
        history: Sequence[Any] | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> "Question":
        if not isinstance(text, str) or not _storable(text).strip():
            raise UsageError("The question is empty or is not text; ask something.")
        if len(text) > MAX_QUESTION_CHARACTERS:
            raise UsageError(
                f"The question has {len(text):,} characters and the limit is {MAX_QUESTION_CHARACTERS:,}; "
                "shorten it, and ingest long text as a document."
            )
        try:
            return cls.model_validate(
                {
                    "question": _storable(text).strip(),
                    "principal": principal or Principal(),
                    "thread_id": _id("thread_id", thread_id),
                    "request_id": _id("request_id", request_id),
                    "history": None if history is None else _history(history),
                    "where": where,
                }
            )
        except ValidationError as error:
            raise UsageError(f"The question cannot be asked: {first_fault(error)}.") from error


def _history(given: Sequence[Any]) -> tuple[Message, ...]:
    """What the user and the assistant said. System and tool messages belong to the application, and are left out."""
    try:
        messages = convert_to_messages([m.model_dump() if isinstance(m, Message) else m for m in given])
    except (ValueError, NotImplementedError, TypeError) as error:
        raise UsageError('History is a list of messages, such as {"role": "user", "content": "..."}.') from error
    return tuple(
        Message(role="user" if message.type == "human" else "assistant", content=text[:MAX_MESSAGE_CHARACTERS])
        for message in messages[-MAX_HISTORY_MESSAGES:]
        if message.type in ("human", "ai") and (text := _storable(message.text))
    )


def _id(name: str, given: object) -> str | None:
    if given is not None and not 0 < len(str(given)) <= MAX_ID_CHARACTERS:
        raise UsageError(f"{name} must have 1 to {MAX_ID_CHARACTERS} characters; shorten it, or leave it out.")
    return None if given is None else _storable(str(given))


def _storable(text: str) -> str:
    """Without NULs and lone surrogates, which no database or tokeniser takes."""
    return text.replace("\0", " ").encode(errors="replace").decode()
