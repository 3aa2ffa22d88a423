"""The requests that a chat front end makes for itself: a title for the chat, its tags, follow-ups to suggest.

Each quotes the chat. Taken for a question, it would be paid for, and could have a write in that chat made again.
"""

import json
import re
from textwrap import shorten

_TITLE_CHARACTERS = 60
_FIRST_QUESTION = re.compile(r"^(?:USER|User): *(.*)", re.MULTILINE)


def reply_to_chore(text: str) -> str | None:
    """None for anything else. The first question serves as a title, and there is never anything to suggest."""
    if text.startswith("### Task:") and "<chat_history>" in text:  # Open WebUI
        return json.dumps({"title": _title(text), "tags": [], "follow_ups": [], "queries": []}, ensure_ascii=False)
    if "5-word-or-less title for the conversation" in text[:200]:  # LibreChat
        return _title(text)
    return None


def _title(text: str) -> str:
    found = _FIRST_QUESTION.search(text)
    start = found[1][: 2 * _TITLE_CHARACTERS] if found else ""
    return shorten(start, _TITLE_CHARACTERS, placeholder="") or start[:_TITLE_CHARACTERS] or "Chat"
