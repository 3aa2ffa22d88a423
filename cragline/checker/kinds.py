"""Which part of a sentence asserts something. Whatever is not plainly a courtesy, a question or a gap does."""

import re
from typing import Literal

Kind = Literal["claim", "aside", "gap", "code"]

_SOURCES = (
    r"(?:(?:the|these|those|my|our|your|this) )?(?:(?:provided|available|given|retrieved|cited) )?"
    r"(?:information (?:\w+ )?in the )?"
    r"(?:sources?|documents?|documentation|docs|passages?|context|text|information|evidence|excerpts?|handbook|policy"
    r"|articles?|records|(?:structured )?data|knowledge base)(?: \d\d?(?:(?:,| and) \d\d?)*)?"
    r"(?: (?:provided|given|available|(?:that )?I (?:have|found|can see)))?"
)
_TELL = r"(?:say|mention|define|specify|state|indicate|address|describe|explain|tell|discuss|answer|list)"
_HOLD = r"(?:contain|include|provide|have|give|offer) (?:\w+ ){0,2}(?:information|details?|answer)"
_GAP = re.compile(
    rf"(?:{_SOURCES} (?:(?:do|does|did)(?: not|n't) (?:\w+ly )?(?:{_TELL}|{_HOLD})|says? nothing|(?:is|are) silent)"
    r"|I (?:do not|don't|cannot|can't|could not|couldn't|did not|didn't|(?:was|am)(?: not |n't | un)able to)"
    rf" (?:know|find|see|confirm|tell|say|answer|determine|verify|{_HOLD})"
    r"|(?:I'm )?unable to answer|I(?:'m| am) not (?:sure|certain)"
    r"|(?:I (?:have|found)|there(?: is|'s)) no (?:\w+ )?(?:information|mention)"
    rf"|(?:\w+ ){{1,6}}(?:is|are)(?: not|n't) (?:mentioned|specified|stated|addressed) in {_SOURCES}\W*$"
    r"|(?:dazu |darüber )?(?:die (?:Quellen|Dokumente|Unterlagen) (?:sagen|nennen|enthalten|erwähnen)"
    r"|(?:sagen|enthalten) die (?:Quellen|Dokumente|Unterlagen)|ich (?:weiß|finde|konnte))\b.*\b(?:nichts?|keine?n?)"
    r")\b|(?:提供的|现有)?(?:资料|文档|来源|文件)[中里]?并?(?:没有|未)(?:提到|提及|说明)|我(?:不知道|没有?找到|无法确定)",
    re.IGNORECASE,
)
_ATTRIBUTION = re.compile(
    rf"(?:according to|based on|as \w+ed in|per|in|from) {_SOURCES}(?:,|$)|as {_SOURCES} \w+s$"
    rf"|{_SOURCES} (?:also |further )?(?:\w+ that\b|(?:say|state|mention|suggest|indicate)s? )"
    r"|(?:please )?(?:note|keep in mind) that\b|laut (?:den|der) (?:Quellen?|Dokumenten|Unterlagen)|根据(?:资料|文档)",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"(?i) ?\((?:\w+ ){0,3}(?:passage|source|document)s? \d[^()]{0,30}\)")
_QUESTION = re.compile(
    r"(?:wh(?:at|ich|o|en|ere|y)|how|would|could|can|may|shall|should|will|do|does|did|is|are|was|were|have|has)\b|¿",
    re.IGNORECASE,
)
_RHETORICAL = re.compile(
    r"(?i)(?:did|do) you (?:know|reali[sz]e) (?!wh|how|your|the order)|(?:are|were) you aware"
    r"|is(?:n't)? it (?:not )?\w+ that"
)
#: The writer speaks of itself: what it can or will do, needs or feels. What it has done is a claim.
_OFFER = re.compile(
    r"(?i)(?:I'm |I am )?(?:\w+ )?sorry (?:to hear )?(?:about|for) "
    r"|(?:please |just )?(?:let (?:me|us) know|feel free|(?:do not|don't) hesitate)\b"
    r"|(?:I(?:'ll|'d| (?:\w+ly |just |also |first |still )?(?:can|could|will|would|need|understand|apologi[sz]e"
    r"|appreciate|hope))|I(?:'m| am) (?:here|happy|glad))\b(?!'t| not|.*\b(?:that|confirm|assure|see|tell you) "
    r".*\b(?:is|are|was|were|has|have|will|can)\b)"
)
_SUBORDINATE = re.compile(r"(?i)(?:to|in order|if|should you|once|when|before|after|as soon as|so that|for)\b")
_PROMISE = re.compile(
    r"(?i)\b(?:(?<!feel )free|guarantee\w*|unlimited|lifetime|complimentary|discount|coupon|voucher|bonus)s?\b"
)
_ANNOUNCES = re.compile(r"\b(?:here|following|follows?|below|these|steps|folgende\w?|hier)\b|如下|以下", re.IGNORECASE)
_STATES = re.compile(r"\b(?:is|are|was|were|will|can|cannot|must|get|gets|has|have|ist|sind)\b \w|\d", re.IGNORECASE)
_CLAUSE_BREAK = re.compile(
    r"((?:[,;:!.](?=\s)|[，；。！—]|\s[–-]\s)\s*(?:(?:and|but|so|however|und|aber)\b,?\s*|但是?|不过)?"
    r"|\s(?:but|because|although|though|since|given that|now that)\s"
    r"|\sand\s(?=(?:\w+\s){1,3}(?:is|are|will|can|get|have|has)\s))"
)
#: A comma between brackets parts a list, and no clauses.
_BRACKETED = re.compile(r"\([^()]{1,200}\)")
_REASON = re.compile(r"because|since|given|now that|though")
_REPLY = re.compile(
    r"\W*(?:(?P<yes>yes|ja|是的)|no|nein|不是|不)"
    r"(?:\W*$|\**(?:[,.!:;]\**\s|[，。！]|\s?[—–]|\s-\s)\s*)",
    re.I,
)

#: A clause is a courtesy when it holds one of the first words, and nothing but these and the second.
_COURTEOUS = frozenset(
    """hi hello hey thanks thank welcome sorry apologies apologize apologise happy glad hope help helps assist question
    questions know sure certainly course absolutely okay ok great good luck unfortunately understand afraid ask asking
    goodbye bye regards pleasure worries congratulations correct misunderstanding mistake
    hallo danke dank gern gerne leider leid hoffe helfen fragen frage natürlich""".split()
)
_FILLER = frozenset(
    """i i'm i'd i'll me my you you're your we us it it's that that's this the a an to for of in with about if and or so
    very much am is be can could do have has any anything else other more further there please let feel free hesitate
    don't not need needed like would want reaching out contacting getting touch hear trouble inconvenience confusion
    frustration frustrating how must concern patience day nice wonderful morning afternoon evening no problem just
    you'd right clarification details information assistance additional answers best kind really helpful explain clarify
    ich ihnen sie ihre dir das es tut mir vielen für bei weitere weiteren haben wenn hilft helfe
    guten tag weiter""".split()
)
_COURTESY_ZH = re.compile(
    r"(?:[您你]好|谢谢(?:您的提问)?|很?抱歉|不客气|好的|很高兴为您服务|希望(?:这|能)?对[您你]有所?帮助)\W*"
)


def kind_of(text: str, lead: str = "") -> Kind:
    if asserted(text) or reply_in(text)[0] is not None:
        return "aside" if _is_lead_in(text, lead) else "claim"
    return "gap" if any(_GAP.match(clause) for clause, _ in clauses(text)) else "aside"


def clauses(text: str) -> list[tuple[str, str]]:
    """Each clause, and what parts it from the next."""
    joined = _BRACKETED.sub(lambda aside: aside[0].replace(",", "\0"), text.replace("\0", " ").replace("’", "'"))
    parts = [part.replace("\0", ",") for part in _CLAUSE_BREAK.split(joined)]
    return list(zip(parts[::2], [*parts[1::2], ""], strict=True))


def asserted(text: str) -> str:
    """`text` without its "Yes", courtesies, offers, questions, gaps and "according to the sources"."""
    parts = [part for part in clauses(_REFERENCE.sub("", reply_in(text)[1])) if part[0].strip("*_ ")]
    asks = text.rstrip("*_) ").endswith(("?", "？"))
    kept: list[tuple[str, str]] = []
    talks = running_on = False
    for place, (clause, joint) in enumerate(parts):
        bare = clause.strip("*_ ")
        if attribution := _ATTRIBUTION.match(bare):
            clause = bare = bare[attribution.end() :].lstrip()
        is_reason = place > 0 and bool(_REASON.match(bare) or _REASON.search(parts[place - 1][1]))
        is_question = asks and (_QUESTION.match(bare) or (place == len(parts) - 1 and not is_reason))
        is_offer = _OFFER.match(bare) and not promises(bare) and not re.search(r"[$€£%]", bare)
        opens = _GAP.match(bare) or is_offer or (is_question and not _RHETORICAL.match(bare))
        running_on = bool(opens or (running_on and _continues(bare, joint)))
        talks = talks or running_on
        if not running_on and not _is_courtesy(bare, inside=bool(kept)):
            kept.append((clause, joint))
    if talks and all(_only_frames(clause) for clause, _ in kept):
        return ""
    return re.sub(r"[,;，]\s*(?:and|but|so)?\s*$", "", "".join(map("".join, kept))).strip()


def main_clauses(text: str) -> list[str]:
    """The clauses that say something of their own, or the whole if none does."""
    return [clause for clause, _ in clauses(text) if clause.strip() and not _only_frames(clause)] or [text]


def promises(text: str) -> list[str]:
    """The words that a customer would hold a company to."""
    return [word.lower() for word in _PROMISE.findall(text)]


def _only_frames(clause: str) -> bool:
    """Whether a clause beside a question or an offer only leads up to it, as "To go on" and "However" do."""
    is_phrase = len(clause.split()) <= 3 and not _STATES.search(clause) and len(clause.encode()) < 30
    return bool(is_phrase or _SUBORDINATE.match(clause.strip("*_ "))) and not promises(clause)


def _continues(clause: str, joint: str) -> bool:
    """Whether a clause only adds to the list that a question or a gap began."""
    is_item = clause.isascii() and len(clause.split()) <= (3 if joint.startswith(",") else 1)
    return is_item or bool(re.match(r"(?:or|nor|oder|ob|whether|such as)\b|还是", clause))


def _is_courtesy(clause: str, *, inside: bool) -> bool:
    words = set(re.findall(r"[\w']+", clause.lower()))
    if not words or _COURTESY_ZH.fullmatch(clause) or re.fullmatch(r"no problem\W*", clause, re.IGNORECASE):
        return True
    if not inside and re.fullmatch(r"(?i)however|additionally|also|finally|overall|in (?:short|summary)", clause):
        return True
    grants = re.search(r"(?i)\b(?:you|we) (?:can|could|do|don't)(?: not)?\W*$", clause)
    if grants or ("free" in words and "feel" not in words):
        return False
    return bool(words & _COURTEOUS) and words <= _COURTEOUS | _FILLER and not (inside and len(words) == 1)


def is_heading(text: str, lead: str) -> bool:
    return "#" in lead or bool(re.fullmatch(r"\*\*[^*.!]+\*\*", text) and not lead.strip())


def _is_lead_in(text: str, lead: str) -> bool:
    bare = text.strip("*_ ")
    if not is_heading(text, lead) and not bare.endswith((":", "：")):
        return False
    return len(bare.split()) < 3 or not any(
        _STATES.search(clause) and not _ANNOUNCES.search(clause) for clause, _ in clauses(bare)
    )


def reply_in(text: str) -> tuple[bool | None, str]:
    """Whether `text` opens with a yes or a no, and the rest of it."""
    reply = _REPLY.match(text)
    return (bool(reply["yes"]), text[reply.end() :]) if reply else (None, text)


def is_bare_reply(text: str) -> bool:
    reply, rest = reply_in(text)
    return reply is not None and not rest
