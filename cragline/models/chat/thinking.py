"""Takes `<think>` blocks out of a stream of text."""

import re

_TAGS = ("<think>", "</think>", "<thinking>", "</thinking>")
_TAG = re.compile(f"({'|'.join(_TAGS)})", re.IGNORECASE)
_LONGEST = max(map(len, _TAGS))


def may_think_unannounced(name: str) -> bool:
    """Whether the model's template opens the block itself, so that only the closing tag is ever sent."""
    return re.search(r"\br1\b|qwq|thinking", name, re.IGNORECASE) is not None


class ThinkingFilter:
    """With `hold`, text waits for the first closing tag or the end, in case it proves to be reasoning."""

    def __init__(self, *, hold: bool) -> None:
        self.was_unannounced = False
        self.has_thought = False
        self._hold = hold
        self._inside = False
        self._begun = False
        self._answer = ""
        self._undecided = ""  # what may be the start of a tag

    @property
    def has_answer(self) -> bool:
        return self._begun or bool(self._answer.strip())

    def feed(self, text: str) -> str:
        """The answer text that is now certain."""
        *parts, last = _TAG.split(self._undecided + text)
        for before, tag in zip(parts[::2], parts[1::2], strict=True):
            self._keep(before)
            self._cross(tag)
        decided = _start_of_tag(last)
        self._keep(last[:decided])
        self._undecided = last[decided:]
        return "" if self._hold else self._release()

    def flush(self) -> str:
        self._keep(self._undecided)
        self._undecided = ""
        return self._release()

    def _keep(self, text: str) -> None:
        if not self._inside:
            self._answer += text
        elif text.strip():  # a model that was told not to think may still write an empty block
            self.has_thought = True

    def _cross(self, tag: str) -> None:
        closes = tag.startswith("</")
        if closes and not self._inside:
            self.was_unannounced = True
            self._answer = self._answer if self._begun else ""
        self._inside = not closes
        self._hold &= not closes

    def _release(self) -> str:
        text, self._answer = self._answer if self._begun else self._answer.lstrip(), ""
        self._begun |= bool(text)
        return text


def _start_of_tag(text: str) -> int:
    start = text.rfind("<", -_LONGEST)
    return start if start >= 0 and any(tag.startswith(text[start:].lower()) for tag in _TAGS) else len(text)
