"""A scripted writer and judge, for benchmarks whose answers should take a real model's path through both prompts."""

import re

#: A quotation would pass with no check, which a real model's answers seldom do.
ADDED = ", in short"

_SOURCE = re.compile(r'<source n="(\d+)"[^>]*>\n(.*?)\n</source>', re.DOTALL)
_CLAIM = re.compile(r'<claim n="(\d+)">\n(.*?)\n</claim>', re.DOTALL)
_PLAIN = re.compile(r"[A-Z][\w ,'’()-]{30,300}\.")


def quoting(messages):
    """Of the first source that has plain sentences, the one that shares most words with the question."""
    prompt = messages[-1].text
    asked = _words(prompt.rpartition("Question:")[2])
    for n, source in _SOURCE.findall(prompt):
        if sentences := list(filter(_PLAIN.fullmatch, re.split(r"(?<=[a-z\d)]\.)\s+(?=[A-Z])|\n", source))):
            return f"{max(sentences, key=lambda sentence: len(asked & _words(sentence)))[:-1]} [{n}]."
    return "I don't know."


def rewording(messages):
    return re.sub(r"(?= \[\d+\]\.$)", ADDED, quoting(messages))


def verifying(messages):
    """A claim is supported if the sources say just that, but for the added words."""
    prompt = messages[-1].text
    sources = prompt.partition("<claim")[0]
    claims = [(int(n), claim.replace(ADDED, "")) for n, claim in _CLAIM.findall(prompt)]
    return {"claims": [{"n": n, "kind": "fact", "quotes": [text], "supported": text in sources} for n, text in claims]}


def _words(text):
    return set(re.findall(r"\w+", text.lower()))
