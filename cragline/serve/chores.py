"""The requests that a chat front end makes for itself: a title for the chat, its tags, which of its own tools to use.

Each quotes the chat. Taken for a question, it would be paid for, and could have a write in that chat made again.
"""

import json
import re
from textwrap import shorten

_TITLE_CHARACTERS = 60
_FIRST_QUESTION = re.compile(r"^(?:USER|User): *(.*)", re.MULTILINE)


def reply_to_chore(text: str, system: str) -> str | None:
    """None for anything else. The first question serves as a title, and there is never anything to suggest or use."""
    # Open WebUI lists its tools in the system message, in words that its administrator may have changed.
    if text.startswith(("Query: ", "History:\n")) and ("Available Tools:" in system or '"parameters":' in system):
        return json.dumps({"tool_calls": []})
    if text.startswith("Your task is to reflect the speaker's likely facial expression"):  # Open WebUI, in a call
        return "🙂"
    if text.startswith("You have been provided with a set of responses from various models"):  # Open WebUI
        return "I cannot merge the answers of other models."
    if text.startswith("### Task:") and "<chat_history>" in text:  # Open WebUI
        return json.dumps({"title": _title(text), "tags": [], "follow_ups": [], "queries": []}, ensure_ascii=False)
    if "5-word-or-less title for the conversation" in text[:200]:  # LibreChat
        return _title(text)
    return None


def _title(text: str) -> str:
    found = _FIRST_QUESTION.search(text)
    start = found[1][: 2 * _TITLE_CHARACTERS] if found else ""
    return shorten(start, _TITLE_CHARACTERS, placeholder="") or start[:_TITLE_CHARACTERS] or "Chat"
