"""When a conversation goes to a person."""

import re

from pydantic import Field

from cragline.core.record import Record

_PERSON = r"(?:an? |the |your |some )?(?:real |live |actual )?(?:human(?! resources)(?: being| agent)?|person|agent|operator|representative|supervisor|manager|someone|somebody)"  # noqa: E501
_WISH = r"(?:^|[.!?,] )(?:(?:please|just|now) )*|\b(?:i(?: would|'d) (?:like|prefer) to|i (?:really )?(?:want|need) to|let me|(?:can|could|may) (?:i|you)(?: please)?) "  # noqa: E501
_ASKS_FOR_A_PERSON = re.compile(
    rf"(?:{_WISH})(?:(?:speak|talk|chat) (?:to|with)|(?:connect|transfer|put) me(?: through)? (?:to|with)|get me) {_PERSON}\b"  # noqa: E501
    r"|\bi (?:want|need) an? (?:real |live )?(?:human|person|representative)\W*(?:please|now)?\W*$"
    rf"|^{_PERSON}(?:,? please)?\W*$"
)


class Escalation(Record):
    """The settings for when a conversation goes to a person. They apply only to an agent with a hand-off tool."""

    #: Words and phrases that send a message straight to a person, such as "chargeback" or "legal action".
    topics: tuple[str, ...] = ()
    #: The conversation is handed over at this many refusals in a row.
    refusals: int = Field(default=3, ge=1)

    def reason(self, message: str) -> str | None:
        """Why this message goes to a person before anything is tried, if it does."""
        words = " ".join(message.casefold().replace("’", "'").split())
        if _ASKS_FOR_A_PERSON.search(words):
            return "person_requested"
        return "topic" if any(_mentions(words, topic) for topic in self.topics if topic.strip()) else None


def _mentions(words: str, topic: str) -> bool:
    """As a whole word or its plural. Scripts that have no spaces match anywhere."""
    phrase = re.escape(" ".join(topic.casefold().split()))
    return bool(re.search(rf"(?<![a-z]){phrase}(?:e?s)?(?![a-z])", words))
