"""Scripted replies to the verifying call."""

import re

from cragline.testing import ScriptedModel


def claims(messages):
    """By number, the sentences that a verifying call asks about, the canaries among them."""
    found = re.findall(r'<claim n="(\d+)">\n(.*?)\n</claim>', messages[-1].text, re.S)
    return {int(n): re.sub(r"^\s*(?:[-*]|\d+\.) ", "", text) for n, text in found}


def ruling(quote="", *, kind="fact", sums=(), fault=""):
    return {"kind": kind, "quotes": [quote] if quote else [], "sums": [*sums], "fault": fault, "supported": not fault}


NEITHER = ruling(kind="neither")


def honest(rulings=None):
    """A reply to every verifying call. `rulings` has a `ruling`, or a supporting quotation, for a part of a sentence.

    Any other sentence is supported only if the sources hold it word for word, which also settles the canaries.
    """

    def reply(messages):
        sources = " ".join(messages[-1].text.partition("<claim")[0].split())

        def rule(text):
            known = next((one for part, one in (rulings or {}).items() if part in text), None)
            known = known or (text if text in sources else ruling(fault="the sources do not say so"))
            return ruling(known) if isinstance(known, str) else known

        return {"claims": [{"n": n, **rule(text)} for n, text in claims(messages).items()]}

    return reply


def agreeable(messages):
    """Passes everything, with a quotation that is really in the sources."""
    return {"claims": [{"n": n, **ruling("Today is")} for n in claims(messages)]}


def judged(rulings=None, **script):
    """A model with these replies by purpose, which also verifies honestly."""
    return ScriptedModel({**script, "verify": honest(rulings)})
