"""Tells English from other text, so that an English-only model is not trusted with the rest."""

import string
import unicodedata
from functools import lru_cache

_ENGLISH = """the of and to that it for with as are this be by from or have has had not what which who how when where
why does did can you your we our they their were at about is my there will should would"""

#: Common words of other languages that are rare in English. "de" and "van" are left out as parts of names.
_OTHER = """der das und ist nicht ein eine einen einem einer eines dem auf für von zu zum zur im ich wir sie wird wurde
wurden werden sind hatte haben kann sich nach bei aus auch oder mit viele die den des als um über
les une est sont dans avec qui que pas sur je nous vous cette aux au ont été être quel quelle quels
los las una por para es está están fue como más sus puedo tiene se su
il che della delle di gli sono è non sia anche questo não uma são foi em os seu
het een niet zijn voor ik wordt naar och är att det som på jag inte og ikke til
nie się jest że czy ve bir için bu ile yang dan untuk tidak dengan adalah"""

_OTHER_QUESTIONS = """wie wer wann wo warum welche welcher welches welchem welchen wen wem wessen wieviel
wofür womit woher wohin worauf woraus worin wodurch wovon wozu quel quelle quels
quelles combien pourquoi où quand qué cómo cuál cuándo cuánto cuántos dónde quién quanto quando dove perché qual onde
hoe wanneer waarom hoeveel hur vad hvad hvordan jak ile gdzie kiedy"""

_ENGLISH_WORDS = frozenset(_ENGLISH.split())
_QUESTION_WORDS = frozenset(_OTHER_QUESTIONS.split())
_OTHER_WORDS = frozenset(_OTHER.split()) | _QUESTION_WORDS
_PUNCTUATION = string.punctuation.replace("_", "") + "¿¡«»„“”‘’…"
_SAMPLE = 4000


def is_english(text: str) -> bool:
    """True unless there is evidence of another language: keywords, numbers and identifiers count as English."""
    return _is_english(text[:_SAMPLE])


@lru_cache(maxsize=256)
def _is_english(text: str) -> bool:
    sample = unicodedata.normalize("NFKC", text)
    stripped = (word.strip(_PUNCTUATION) for word in sample.split())
    words = [word.lower() for word in stripped if word.isalpha() and not (word.isupper() and len(word) > 1)]
    english = sum(word in _ENGLISH_WORDS for word in words)
    if not sample.isascii() and _other_script_share(sample) > (0.6 if english > 1 else 0.3):
        return False
    other = len(_OTHER_WORDS.intersection(words))  # each once, or a list of teams from Los Angeles would be Spanish
    accented = sum(not word.isascii() for word in words)
    if english:
        return other <= max(english, 1)
    asks = len(words) > 2 and words[0] in _QUESTION_WORDS
    return not (asks or (other and other + accented > 1) or (accented > 2 and accented > len(words) / 6))


def _other_script_share(text: str) -> float:
    """A wide character says about as much as three letters."""
    letters = [letter for letter in text if letter.isalpha()]
    others = [letter for letter in letters if letter > "\u036f" and not "\u1e00" <= letter <= "\u1eff"]
    weight = sum(3 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in others)
    return weight / (weight + len(letters) - len(others)) if len(others) > 1 else 0.0
