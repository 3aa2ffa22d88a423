"""A conversation as the application hands it over."""

from collections.abc import Sequence
from typing import Any

from cragline.core.chat import Message
from cragline.core.errors import UsageError
from cragline.core.record import storable

#: Of a longer history, the latest messages are kept, and the start of each.
MOST_MESSAGES = 200
LONGEST_MESSAGE = 20_000


def as_history(given: Sequence[Any]) -> tuple[Message, ...]:
    """What the user and the assistant said. System and tool messages belong to the application, and are left out."""
    if not given:
        return ()
    from langchain_core.messages import convert_to_messages  # slow to import, and most searches have no history

    try:
        messages = convert_to_messages([one.model_dump() if isinstance(one, Message) else one for one in given])
    except (ValueError, NotImplementedError, TypeError) as error:
        raise UsageError('History is a list of messages, such as {"role": "user", "content": "..."}.') from error
    return tuple(
        Message(role="user" if message.type == "human" else "assistant", content=text[:LONGEST_MESSAGE])
        for message in messages[-MOST_MESSAGES:]
        if message.type in ("human", "ai") and (text := storable(message.text))
    )
