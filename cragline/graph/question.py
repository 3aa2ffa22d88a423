"""A question as the application hands it over, checked before anything is stored or spent."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import JsonValue, ValidationError

from cragline.core.chat import Message
from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import Record, first_fault, storable
from cragline.knowledge.history import as_history
from cragline.runtime.entries import Failure

MAX_QUESTION_CHARACTERS = 8_000
MAX_ID_CHARACTERS = 256


class Question(Record):
    question: str
    principal: Principal
    thread_id: str | None
    request_id: str | None
    history: tuple[Message, ...] | None
    where: dict[str, JsonValue] | None
    #: Why the question hook did not let it through.
    refusal: Failure | None = None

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
        if not isinstance(text, str) or not storable(text).strip():
            raise UsageError("The question is empty or is not text; ask something.")
        if len(text) > MAX_QUESTION_CHARACTERS:
            raise UsageError(
                f"The question has {len(text):,} characters and the limit is {MAX_QUESTION_CHARACTERS:,}; "
                "shorten it, and ingest long text as a document."
            )
        if isinstance(history, str | Mapping):
            raise UsageError('History is a list of messages, such as [{"role": "user", "content": "..."}].')
        try:
            question = cls.model_validate(
                {
                    "question": storable(text).strip(),
                    "principal": principal or Principal(),
                    "thread_id": _id("thread_id", thread_id),
                    "request_id": _id("request_id", request_id),
                    "history": None if history is None else as_history(history),
                    "where": where,
                }
            )
        except ValidationError as error:
            raise UsageError(f"The question cannot be asked: {first_fault(error)}.") from error
        for name, value in question.model_dump(include={"principal", "where"}).items():
            if not _is_storable(value):
                raise UsageError(f"`{name}` holds a NUL or half of a surrogate pair, which no store keeps; remove it.")
        return question


def _is_storable(data: object) -> bool:
    if isinstance(data, dict | list | tuple):
        return all(map(_is_storable, data.items() if isinstance(data, dict) else data))
    return not isinstance(data, str) or storable(data) == data


def _id(name: str, given: object) -> str | None:
    if given is not None and not 0 < len(str(given)) <= MAX_ID_CHARACTERS:
        raise UsageError(f"{name} must have 1 to {MAX_ID_CHARACTERS} characters; shorten it, or leave it out.")
    return None if given is None else storable(str(given))
