"""A few rules that stand in for a chat model, so that the example needs no API key."""

import re

from langchain_core.messages import AIMessage

from cragline.testing import ScriptedModel


def scripted_model():
    return ScriptedModel({"act": choose, "generate": first_source, "*": "{}"})


def choose(messages):
    """Look the order up, make the payment that was asked for, and repeat the last result."""
    asked = next(message.text for message in reversed(messages) if message.type == "human")
    order = re.search(r"\b[A-Z]\d+\b", asked)
    payment = re.search(r"refund|credit|voucher", asked.lower())
    results = [message.text for message in messages if message.type == "tool"]
    if order and not results:
        return call("lookup_order", order_id=order[0])
    if order and payment and len(results) == 1 and (amount := re.search(r"\$([\d.]*\d)", asked + results[0])):
        return call(payment[0], order_id=order[0], amount=float(amount[1]))
    return results[-1] if results and not results[-1].startswith("Error") else "I don't know."


def first_source(messages):
    """The sentence of the first source that shares most words with the question."""
    source = re.search(r"<source[^>]*>\n(.*?)\n</source>", messages[-1].text, re.DOTALL)[1]
    asked = words(messages[-1].text.rpartition("Question:")[2])
    sentences = re.split(r"(?<=\.)\s+|\n", source)
    return f"{max(sentences, key=lambda sentence: len(asked & words(sentence))).rstrip('.')} [1]."


def words(text):
    return {word[:4] for word in re.findall(r"\w{4,}", text.lower())}


def call(name, **arguments):
    return AIMessage("", tool_calls=[{"id": f"call_{name}", "name": name, "args": arguments}])
