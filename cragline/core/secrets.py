"""Hiding secrets in text."""

import json
from collections.abc import Iterable


class Secrets:
    """Replaces known values, such as an API key that a server may echo, with a placeholder.

    A value shorter than `shortest` is left alone, since it would blot out ordinary words.
    """

    def __init__(self, values: Iterable[str], *, placeholder: str = "[hidden]", shortest: int = 6) -> None:
        # "Bearer abc" may come back as "abc", or escaped inside JSON.
        words = {word for value in values for word in [value, *value.split()[-1:]] if len(word) >= shortest}
        escaped = {json.dumps(word)[1:-1] for word in words}
        forms = words | escaped | {word.replace("/", "\\/") for word in escaped}
        self._forms, self._placeholder = sorted(forms, key=len, reverse=True), placeholder

    def hide(self, text: str) -> str:
        """Return `text` with every form of every value replaced."""
        for form in self._forms:
            text = text.replace(form, self._placeholder)
        return text
