"""Keeping other people's text as text, inside a prompt."""

import html
import re

_OUR_TAGS = "sources?|question|conversation|claim|ledger|result"
_TEMPLATE_TAGS = (
    "s|bos|eos|system|assistant|user|human|think|thinking|tools?|tool_calls?|tool_response|function_calls"
    "|start_of_turn|end_of_turn|extra_id_\\d+|sys"
)
_TEMPLATE_BRACKETS = "inst|system_prompt|available_tools|tool_calls|tool_results|tool_content|gmask"

#: The first character of each of our fences, and of each control token of the common chat templates.
_OPENER = re.compile(
    rf"<(?=[|｜]|\s*+/?\s*+(?:{_OUR_TAGS}|{_TEMPLATE_TAGS})(?![\w-]))|\[(?=/?(?:{_TEMPLATE_BRACKETS})\])",
    re.IGNORECASE,
)


def escape(text: str) -> str:
    """`text`, unable to close a fence or to open a turn. Other markup and code are left as they are."""
    return _OPENER.sub(lambda opener: "&lt;" if opener[0] == "<" else "&#91;", text)


def fence(tag: str, text: str, **attributes: object) -> str:
    listed = "".join(f' {name}="{_attribute(value)}"' for name, value in attributes.items() if value)
    inside = re.sub(rf"(?i)<(?=\s*+/?\s*+{tag}(?![\w-]))", "&lt;", escape(text))  # a tag that is not among ours
    return f"<{tag}{listed}>\n{inside}\n</{tag}>"


def _attribute(value: object) -> str:
    return escape(html.escape(" ".join(str(value).split()), quote=False).replace('"', "&quot;"))
