"""Text to BM25 terms, the same way for every language, so that there is nothing to set.

Words are stemmed by their script. Scripts without spaces are cut into letters and pairs of letters. Text that is not
English also gets each word's four-letter pieces, which match across endings and inside compounds. An identifier is
kept whole as well as in its parts. Qdrant's own tokenisers would split `ERR_4471` or drop its number.

Changing any of this changes what is indexed: raise `cragline.knowledge.index.contract.FORMAT` with it.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain

import mmh3
import regex
from py_rust_stemmers import SnowballStemmer

#: A weight for each term's hash.
Terms = dict[int, float]

K1, B = 1.2, 0.75
#: Fixed, because a weight is stored with each chunk and cannot follow the corpus.
USUAL_LENGTH = 100
PIECE = 4
#: A key's match is exact, so it outweighs any number of matching words.
KEY_WEIGHT = 100.0

#: "not" and "no" are kept: they turn a policy into its opposite.
_STOP_WORDS = frozenset(
    "a an and are as at be been but by did do does for from had has have how i if in into is it its me my of on or "
    "s such than that the their then there these they this to was were what when where which who whom why will "
    "with".split()
)
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]+"
_TOKEN = regex.compile(rf"(?V1){_UNSPACED}+|{_LETTERS}(?:(?:_+|[.\-/:]|(?<=\d),(?=\d)){_LETTERS})*")
#: The same, twice as fast, for text with only Latin letters and punctuation.
_LATIN_TOKEN = re.compile(r"[^\W_]+(?:(?:_+|[.\-/:]|(?<=\d),(?=\d))[^\W_]+)*")
_BEYOND_LATIN = re.compile("[^\0-\u02ff\u2010-\u206f]")
_PART = regex.compile(rf"(?V1){_LETTERS}")
_IDENTIFIER = regex.compile(r"_|\d.*\p{L}|\p{L}.*\d|\d[.\-/:]\d+[.\-/:]\d")
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_INVISIBLE_AND_HYPHENS = {"\xad": "", "\u200b": " ", "\u2010": "-", "\u2011": "-"}
_STEMMERS = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "TAMIL": "tamil"}
_LONGEST_TOKEN = 200


def passage_terms(text: str, *, english: bool) -> Terms:
    """BM25's weight for each term. The index multiplies in the IDF."""
    found = tokens(text)
    whole = Counter(chain.from_iterable(map(_terms, found)))
    norm = K1 * (1 - B + B * whole.total() / USUAL_LENGTH)
    pieces = Counter(() if english else (piece for token in found for piece in _pieces(token)))
    # A word found both whole and in pieces counts once, as it would in English text.
    share = 0.5 if pieces else 1.0
    whole.update(pieces)
    return {term: share * count * (K1 + 1) / (count + norm) for term, count in whole.items()}


def key_terms(keys: Iterable[str]) -> Terms:
    """Whole and not in their parts, so that only a query which spells one out is affected."""
    return {term: KEY_WEIGHT for key in keys for token in tokens(key) for term in _terms(token)[:1]}


def query_terms(text: str) -> Terms:
    """A query is often too short to show its language, so it always asks for pieces too."""
    terms: Terms = {}
    for token in tokens(text):
        terms |= {piece: 1 / len(_pieces(token)) for piece in _pieces(token)}
        terms |= dict.fromkeys(_terms(token), 1.0)
    return terms


def words(text: str) -> list[str]:
    return [part for token in tokens(text) for part in ([token] if _is_plain(token) else _PART.findall(token))]


@lru_cache(maxsize=50_000)
def word_term(word: str) -> int | None:
    """The term that one word is indexed under. A stop word, or anything but one word, has none."""
    parts = words(word)
    return _hash(_stem(parts[0])) if len(parts) == 1 and parts[0] not in _STOP_WORDS else None


def identifiers(text: str) -> set[str]:
    """Tokens such as `ERR_4471`, `v2.3.1` and `SKU-88A`, for which a near miss is another thing altogether."""
    return {token for token in tokens(text) if _IDENTIFIER.search(token)}


def mentions(text: str, wanted: set[str]) -> bool:
    """Whether the text has every one of these identifiers, alone or as a step of a path or URL."""
    folded = _folded(text)
    if not all(identifier in folded for identifier in wanted):
        return False
    return wanted <= {step for token in tokens(text) for step in (token, *regex.split("[/:]", token))}


def tokens(text: str) -> list[str]:
    folded = _folded(text)
    found = (_LATIN_TOKEN if folded.isascii() or not _BEYOND_LATIN.search(folded) else _TOKEN).findall(folded)
    if max(map(len, found), default=0) <= _LONGEST_TOKEN:
        return found
    return [token if _is_unspaced(token) else token[:_LONGEST_TOKEN] for token in found]


def _folded(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    for odd, plain in _INVISIBLE_AND_HYPHENS.items():
        folded = folded.replace(odd, plain)
    return _THOUSANDS.sub("", folded)


def _is_plain(token: str) -> bool:
    return token.isascii() and token.isalnum()


def _is_unspaced(token: str) -> bool:
    return not token.isascii() and not _PART.match(token)


@lru_cache(maxsize=50_000)
def _terms(token: str) -> tuple[int, ...]:
    if _is_unspaced(token):
        return tuple(map(_hash, [*token, *_runs(token, 2)]))
    parts = _PART.findall(token)
    whole = [token] if len(parts) > 1 and (_IDENTIFIER.search(token) or not "".join(parts).isalpha()) else []
    return tuple(map(_hash, whole + [_stem(part) for part in parts if part not in _STOP_WORDS]))


@lru_cache(maxsize=50_000)
def _pieces(token: str) -> tuple[int, ...]:
    plain = [_unaccented(part) for part in _PART.findall(token) if part not in _STOP_WORDS and not part.isdigit()]
    return tuple(_hash(f"#{run}") for word in plain for run in _runs(f" {word} ", PIECE))


def _runs(text: str, size: int) -> Iterator[str]:
    return (text[start : start + size] for start in range(len(text) - size + 1))


def _stem(word: str) -> str:
    script = unicodedata.name(word[0], "").partition(" ")[0]
    if script in _STEMMERS:
        return _unaccented(_stemmer(_STEMMERS[script]).stem_word(word))
    return str(_stemmer("english").stem_word(_unaccented(word)))


@lru_cache
def _stemmer(language: str) -> SnowballStemmer:
    return SnowballStemmer(language)


def _unaccented(word: str) -> str:
    return word if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word))


def _hash(term: str) -> int:
    return mmh3.hash(term, signed=False)
