"""A conversation's earlier turns, as the model that chooses tools is shown them and as the check may cite them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cragline.core.chat import Message
from cragline.graph.wording import Wording
from cragline.policies.effects import described
from cragline.policies.fencing import escape, fence
from cragline.runtime.conversation import EarlierTurns, State, Use

HIDDEN = "(An answer from the documents.)"
#: How a call stands, in the words that the models are told.
STANDING: dict[State, str] = {
    "read": "",
    "succeeded": "Done",
    "failed": "Failed, so nothing changed",
    "unknown": "Sent, and nobody knows yet whether it went through",
    "waiting": "Still waiting for approval",
    "refused": "Refused by the approver",
    "expired": "Not approved in time",
    "superseded": "Replaced by a later request",
}
#: What a summary keeps of each of the asker's messages, and how many identifiers in all, from most to least.
_SUMMARIES = (200, 400), (60, 100), (0, 20)

_MARKER = re.compile(r" ?\[\d+\]")
#: A code of letters and digits or of capitals, a long number, a date or an e-mail address.
_IDENTIFIER = re.compile(r"(?<![\w@-])(?=[\w@.-]{0,60}?[\d@]|[A-Z]{3,}\b)\w[\w@.-]{1,60}\w")


@dataclass(frozen=True)
class _Exchange:
    asked: str
    uses: Sequence[Use]
    replies: list[str]


@dataclass(frozen=True)
class Memory:
    """What a run knows of the turns before it, besides their words."""

    uses: tuple[Use, ...] = ()
    #: The stored answers that no document had a part in.
    from_tools: frozenset[str] = frozenset()
    #: How many of the last answers were refusals. None when the caller passed the history, which does not say.
    refusals: int | None = None
    #: How many turns at the start of the history are past `history_turns`, and so only ever summarised.
    older: int = 0

    @classmethod
    def of(cls, earlier: EarlierTurns, *, is_whole: bool) -> "Memory":
        from_tools = frozenset(earlier.messages[place].content for place in earlier.from_tools)
        return (
            cls(earlier.uses, from_tools, earlier.refusals, earlier.older)
            if is_whole
            else cls(earlier.uses, from_tools)
        )

    def prompts(self, history: Sequence[Message], wording: Wording) -> Iterator[tuple[Message, ...]]:
        """The conversation whole, and then ever shorter: older turns become a summary, which then shrinks."""
        exchanges = self._exchanges(history, wording)
        before = [use for use in self.uses if use.turns_ago > len(exchanges)]
        whole = len(exchanges) - self.older
        while whole:
            yield _messages(before, exchanges[:-whole], exchanges[-whole:], *_SUMMARIES[0])
            whole = whole * 2 // 3
        for characters, identifiers in _SUMMARIES if exchanges else _SUMMARIES[:1]:
            yield _messages(before, exchanges, (), characters, identifiers)

    def _exchanges(self, history: Sequence[Message], wording: Wording) -> list[_Exchange]:
        exchanges: list[_Exchange] = []
        turns_ago = sum(message.role == "user" for message in history)
        for message in history:
            if message.role == "user":
                exchanges.append(_Exchange(message.content, [u for u in self.uses if u.turns_ago == turns_ago], []))
                turns_ago -= 1
            elif exchanges:
                exchanges[-1].replies.append(self._without_documents(message.content, wording))
        return exchanges

    def _without_documents(self, answer: str, wording: Wording) -> str:
        """Of an answer that is not stored here, only its markers can tell that it quotes a source."""
        if answer in self.from_tools:
            return _MARKER.sub("", answer)
        if self.refusals is not None:
            return HIDDEN
        if not _MARKER.search(answer):
            return answer
        # A model that is not told of a write takes it to be still wanted.
        last_lines = _MARKER.split(answer)[-1].splitlines()
        return "\n".join([HIDDEN, *filter(wording.tells_of_an_effect, last_lines)])


def _messages(
    before: Sequence[Use], old: Sequence[_Exchange], recent: Sequence[_Exchange], characters: int, identifiers: int
) -> tuple[Message, ...]:
    """Results go with the asker's message. As real calls, a provider would want their reasoning back."""
    messages = []
    if summary := _summary(before, old, characters, identifiers):
        messages += [Message(role="user", content=summary), Message(role="assistant", content="(Noted.)")]
    for exchange in recent:
        results = (_result(use) for use in exchange.uses)
        messages.append(Message(role="user", content="\n".join([escape(exchange.asked), *results])))
        messages += [Message(role="assistant", content=escape(reply)) for reply in exchange.replies if reply]
    return tuple(messages)


def standing(write: Use) -> str:
    """Return one line on how a write stands."""
    line = f"{STANDING[write.state]}: {described(write.tool, write.arguments)}"
    return f"{line}. The reason given: {' '.join(write.reason.split())}" if write.reason else line


def _result(use: Use) -> str:
    return fence("result", use.result or use.reason, call=described(use.tool, use.arguments), state=STANDING[use.state])


def _summary(before: Sequence[Use], old: Sequence[_Exchange], characters: int, identifiers: int) -> str:
    """Every effect and open approval stays, with the start of what was asked and the latest identifiers."""
    uses = [*before, *(use for exchange in old for use in exchange.uses)]
    lines = [f"Asked: {' '.join(exchange.asked.split())[:characters]}" for exchange in old if characters]
    lines += [standing(use) for use in uses if use.state != "read"]
    # What the asker typed, or a call was made with, matters more than the rest of a record.
    texts = [*(use.result for use in uses), *(described("", use.arguments) for use in uses)]
    texts += [text for exchange in old for text in (*exchange.replies, exchange.asked)]
    latest = dict.fromkeys(found for text in reversed(texts) for found in _IDENTIFIER.findall(text))
    if latest:
        lines.append(f"Identifiers that came up: {', '.join(list(latest)[:identifiers])}")
    return fence("conversation", "\n".join(lines), summary="earlier turns") if lines else ""
