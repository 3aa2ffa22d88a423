"""What every hosted chat model in the manual says, by a few rules."""

import json
import re

from langchain_core.messages import HumanMessage

from tests.judges import NEITHER, honest
from tests.vendors import Say

#: It takes the sources' own words for supported, a question for no claim, and all else for false.
_judge = honest({"?": NEITHER})


def reply(exchange):
    messages = exchange.body.get("messages") or exchange.body["input"]
    *earlier, asked = (_text(message) for message in messages if message.get("role") == "user")
    if exchange.schema:
        return json.dumps(_decision(exchange.schema, asked))
    if messages[-1].get("role") == "tool":
        return _text(messages[-1])
    if tools := [tool.get("function", tool) for tool in exchange.body.get("tools", ())]:
        is_a_reply = earlier and messages[-2].get("role") == "assistant" and _text(messages[-2]).endswith("?")
        return _call(tools, f"{earlier[-1]} {asked}" if is_a_reply else asked) or "[documents]"
    return _closest_sentence(asked) or "This stands in for whatever a model would write. " * 3


def _decision(schema, asked):
    if "claims" in schema.get("properties", ()):
        return _judge([HumanMessage(asked)])
    if "forbids" in schema.get("properties", ()):
        return {"quotes": [], "forbids": False, "reason": ""}
    return _filled(schema, asked.rpartition("Question:")[2].strip())


def _text(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _call(tools, asked):
    """The first tool whose name ends in a word of the question. It asks for a number that it was not given."""
    for tool in tools:
        if re.search(rf"\b{tool['name'].rpartition('_')[2]}\b", asked, re.IGNORECASE):
            schema = tool.get("parameters") or tool["input_schema"]
            counts = [name for name, field in schema.get("properties", {}).items() if field.get("type") == "integer"]
            if counts and not re.search(r"\d", asked):
                return f"How many {counts[0]}?"
            return Say(tool=(tool["name"], json.dumps(_filled(schema, asked))))
    return None


def _filled(schema, asked, name=""):
    match schema.get("type"):
        case "object":
            return {key: _filled(inner, asked, key) for key, inner in schema.get("properties", {}).items()}
        case "array":
            return [_filled(schema.get("items", {}), asked)]
        case "boolean":
            return name != "is_chat"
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
    sentence, n = max(sentences, key=lambda numbered: len(asked & _stems(numbered[0])))
    return f"{' '.join(sentence.split()).rstrip('.')} [{n}]."


def _stems(text):
    return {word[:4] for word in re.findall(r"\w{4,}", text.lower())}
