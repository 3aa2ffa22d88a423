"""A few rules that stand in for a chat model, so that the example needs no API key."""

import re

from langchain_core.messages import AIMessage

from cragline.testing import ScriptedModel

ORDER = r"\b[A-Z]\d+\b"
WHICH_ORDER = "Which order is it for?"
COURTESIES = {"Hello!": "Hello!", "Thanks!": "Glad to help!"}
LEAVE_TO_THE_DOCUMENTS = "[documents]"


def scripted_model(**fields):
    script = {"act": choose, "generate": first_source, "verify": word_for_word, "policy": return_window, "*": "{}"}
    return ScriptedModel(script, **fields)


def choose(messages):
    """Ask which order is meant, look it up, make the payment that was asked for, and repeat the last result."""
    said = [message.text.partition("\n")[0] for message in messages if message.type in ("human", "ai") and message.text]
    asked = " ".join(said[-3::2]) if said[-2:-1] == [WHICH_ORDER] else said[-1]
    order = re.search(ORDER, asked)
    payment = re.search(r"refund|credit|voucher", asked.lower())
    results = [message.text for message in messages if message.type == "tool"]
    if order and not results:
        return call("lookup_order", order_id=order[0])
    if order and payment and len(results) == 1 and (amount := re.search(r"\$([\d.]*\d)", asked + results[0])):
        return call(payment[0], order_id=order[0], amount=float(amount[1]))
    if results:
        return "I don't know." if results[-1].startswith("Error") else results[-1]
    if payment and asked.startswith("I want"):
        return WHICH_ORDER
    return COURTESIES.get(asked, LEAVE_TO_THE_DOCUMENTS)


def first_source(messages):
    """The sentence of the first source that shares most words with the question."""
    source = re.search(r"<source[^>]*>\n(.*?)\n</source>", messages[-1].text, re.DOTALL)[1]
    sources, _, question = messages[-1].text.rpartition("Question:")
    if any(order not in sources for order in re.findall(ORDER, question)):
        return "[not found]"
    asked = words(question)
    sentences = re.split(r"(?<=\.)\s+|\n", source)
    return f"{max(sentences, key=lambda sentence: len(asked & words(sentence))).rstrip('.')} [1]."


def word_for_word(messages):
    """The verifying call: a claim is supported if the sources say just that, and a payment if the ledger has it too."""
    sources, _, _ = messages[-1].text.partition("<claim")
    claims = re.findall(r'<claim n="(\d+)">\n(.*?)\n</claim>', messages[-1].text, re.DOTALL)
    rulings = []
    for n, claim in claims:
        done = re.findall(r"^Done: .*", sources, re.MULTILINE)[-1:] if kind(claim) == "action" else []
        rulings.append({"n": int(n), "kind": kind(claim), "quotes": [claim, *done], "supported": claim in sources})
    return {"claims": rulings}


def kind(claim):
    return "neither" if claim.endswith(("?", "!")) else "action" if "was issued" in claim else "fact"


def return_window(messages):
    """The check before a write, which here knows one rule."""
    prompt = messages[-1].text
    order = re.search(r"<call>\n(?:refund|credit) .*order_id: (\w+)", prompt)
    days = order and re.search(rf"Order {order[1]} was delivered (\d+) days ago", prompt)
    rule = re.search(r"After 30 days[^.]*\.", prompt)
    if rule and days and int(days[1]) > 30:
        return {"forbids": True, "quotes": [rule[0]], "reason": rule[0]}
    return {"forbids": False, "quotes": [rule[0]] if rule and order else []}


def words(text):
    return {word[:4] for word in re.findall(r"\w{4,}", text.lower())}


def call(name, **arguments):
    return AIMessage("", tool_calls=[{"id": f"call_{name}", "name": name, "args": arguments}])
