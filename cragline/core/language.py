"""Whether text is in a language other than English, which English-only models would mis-score."""

import re

_ENGLISH = frozenset(
    "the of and to is are was were be been that this these with for from by it its not have has had what which who "
    "when where why how does did can should would there their they you your our we".split()
)
#: The commonest function words of other languages in the Latin script, less those that English also uses.
_OTHER = frozenset(
    "der das und ist nicht ein eine einen einem einer den dem des mit von zu zur zum auf für im sich sind wird werden "
    "wurde wurden wer wie wo wann welche welcher welches warum auch nach bei aus oder ich wir sie viele gibt "
    "le la les un une du est sont dans pour que qui sur avec pas au aux ce cette quel quelle quels combien nous vous "
    "el los las una del es por para con como más qué cuál cómo cuántos dónde se su al de en "
    "il gli di che della delle dei sono nel alla quale quanti os uma não são em da dos qual quantos foi "
    "het een van niet zijn voor wat hoe hoeveel och att är som på av inte vad hur og er ikke til af hva hvad "
    "się nie jest na że jak czy je jsou ve bir bu için ile nedir yang dan untuk dengan ini apa tidak "
    "ja ei että mikä az és hogy nem egy și în este cu của và là không có".split()
)
_WORD = re.compile(r"[^\W\d_]+")
#: Letters beyond the Latin blocks.
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u036f\u1e00-\u1eff\ufb00-\ufb06]")


def is_foreign(text: str) -> bool:
    """Text that shows no sign of its language, such as names, numbers or code, counts as English."""
    words = _WORD.findall(text)
    english = sum(word.lower() in _ENGLISH for word in words)
    if len(_OTHER_SCRIPT.findall(text)) > len(words) / 2 + 4 * english:
        return True
    # A capital or an accent on a name says nothing about the sentence around it.
    signs = {word for word in words[1:] if word in _OTHER or (word.islower() and not word.isascii() and word[1:])}
    signs.update(word for word in words[:1] if word.istitle() and word.lower() in _OTHER)
    return len(signs) > max(english, 1) and sum(word in signs for word in words) > len(words) / 20
