"""Messages that ask nothing."""

import re
from typing import Literal

Kind = Literal["greeting", "thanks", "farewell"]

_PADDING = r"(?:ok|okay|oh|great|cool|perfect|nice|alright|got it|there|all|again|everyone|and|then|for now)"
_PHRASES: dict[Kind, str] = {
    "farewell": r"(?:good ?)?bye|see you(?: later| soon)?|good night|have a (?:good|nice|great) (?:day|one)",
    "thanks": (
        r"(?:many )?(?:thanks|thank you|thx|cheers)(?: (?:a lot|so much|very much))?(?: for (?:the|your) help)?"
        r"|that (?:helps|helped|was helpful|s all)"
    ),
    "greeting": r"hi|hello|hey|howdy|good (?:morning|afternoon|evening)|how are you(?: doing)?(?: today)?",
}
_ANY = re.compile("|".join([*_PHRASES.values(), _PADDING]).join((r"\b(?:", r")\b")))


def small_talk(message: str) -> Kind | None:
    """Its kind, when courtesies are all that there is. "Hi, where is it?" is a question, and "ok" may be consent."""
    words = " ".join(re.findall(r"\w+", message.casefold()))
    if _ANY.sub("", words).strip():
        return None
    return next((kind for kind, phrases in _PHRASES.items() if re.search(rf"\b(?:{phrases})\b", words)), None)
