"""What every hosted chat model in the manual says, by a few rules."""

import json
import re

from tests.vendors import Say


def reply(exchange):
    messages = exchange.body.get("messages") or exchange.body["input"]
    asked = next(_text(message) for message in reversed(messages) if message.get("role") == "user")
    if exchange.schema:
        return json.dumps(_filled(exchange.schema, asked.rpartition("Question:")[2].strip()))
    if messages[-1].get("role") == "tool":
        return _text(messages[-1])
    if tools := [tool.get("function", tool) for tool in exchange.body.get("tools", ())]:
        return _call(tools, asked) or "I don't know."
    return _closest_sentence(asked) or "This stands in for whatever a model would write. " * 3


def _text(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _call(tools, asked):
    """The first tool whose name ends in a word of the question."""
    for tool in tools:
        if re.search(rf"\b{tool['name'].rpartition('_')[2]}\b", asked, re.IGNORECASE):
            schema = tool.get("parameters") or tool["input_schema"]
            return Say(tool=(tool["name"], json.dumps(_filled(schema, asked))))
    return None


def _filled(schema, asked, name=""):
    match schema.get("type"):
        case "object":
            return {key: _filled(inner, asked, key) for key, inner in schema.get("properties", {}).items()}
        case "array":
            return [_filled(schema.get("items", {}), asked)]
        case "boolean":
            return True
        case "number" | "integer":
            return int((re.findall(r"\b\d+", asked) or [1])[0])
    codes = re.findall(r"\b[A-Z]\d+\b", asked) if name.endswith("_id") else []
    return (schema.get("enum") or codes or [asked[:200]])[0]


def _closest_sentence(prompt):
    asked = _stems(prompt.rpartition("Question:")[2])
    sentences = [
        (sentence, n)
        for n, source in re.findall(r'<source n="?(\d+)[^>]*>\n(.*?)\n</source>', prompt, re.DOTALL)
        for sentence in re.split(r"(?<=\.)\s+", re.sub(r"(?m)^#+ .*\n", "", source))
    ]
    if not sentences:
        return None
    sentence, n = max(sentences, key=lambda one: len(asked & _stems(one[0])))
    return f"{' '.join(sentence.split()).rstrip('.')} [{n}]."


def _stems(text):
    return {word[:4] for word in re.findall(r"\w{4,}", text.lower())}
