"""Arabic and Hebrew. A page that runs from right to left is mirrored, so that all else may read it from the left."""

import re
from collections.abc import Iterator
from itertools import permutations

from cragline.knowledge.readers.pdf.runs import Layer, Line, TextRun, joined, level_lines, renumbered

RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")

_LEFT_TO_RIGHT = re.compile(r"[^\W\d_\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
#: Programs differ on whether a bracket is stored as it looks or as it is meant, so its place in the word decides.
_BACKWARD_BRACKET = re.compile(r"^[)\]](?=\w)|(?<=[\w%])[(\[](?=\W*$)")
_TURNED = str.maketrans("()[]", ")(][")


def in_reading_direction(layer: Layer) -> Layer:
    text = "".join(word.text for word in layer.words)
    if not (backward := len(RIGHT_TO_LEFT.findall(text))):
        return layer
    is_mirrored = backward > len(_LEFT_TO_RIGHT.findall(text))
    if is_mirrored:
        for word in layer.words:
            word.left, word.right = -word.right, -word.left
        layer = layer._replace(
            across=[rule._replace(start=-rule.end, end=-rule.start) for rule in layer.across],
            down=[rule._replace(at=-rule.at) for rule in layer.down],
            icons=[(-x, y) for x, y in layer.icons],
        )
    own, other = (RIGHT_TO_LEFT, _LEFT_TO_RIGHT) if is_mirrored else (_LEFT_TO_RIGHT, RIGHT_TO_LEFT)
    words = [word for line in level_lines(layer.words) for word in _phrases(line, own, other)]
    for word in words if is_mirrored else ():
        if not RIGHT_TO_LEFT.search(word.text):  # A stop on the left of a number or a Latin word follows it.
            word.text = re.sub(r"^([.,:;!?،]+)(\w.*)", r"\2\1", word.text)
    words = _with_punctuation(words)
    for word in words:
        if is_mirrored or RIGHT_TO_LEFT.search(word.text):
            word.text = _BACKWARD_BRACKET.sub(lambda bracket: bracket[0].translate(_TURNED), word.text)
    return layer._replace(words=renumbered(words))


def _phrases(line: Line, own: re.Pattern[str], other: re.Pattern[str]) -> Iterator[TextRun]:
    """Neighbouring words that run against the page become one, in their own order, with the numbers among them."""
    phrase: Line = []
    for word in [*line, None]:
        if phrase and (word is None or own.search(word.text) or word.left - phrase[-1].right > word.size):
            last = max((index for index, part in enumerate(phrase) if other.search(part.text)), default=-1)
            first = next((index for index, part in enumerate(phrase) if any(map(str.isalnum, part.text))), 0)
            yield from (
                [*phrase[:first], joined(phrase[first : last + 1][::-1]), *phrase[last + 1 :]] if last >= 0 else phrase
            )
            phrase = []
        if word and own.search(word.text):
            yield word
        elif word:
            phrase.append(word)


def _with_punctuation(words: list[TextRun]) -> list[TextRun]:
    """Join what touches: a stop, a bracket or a vowel's mark is often drawn apart from its word."""
    kept = words[:1]
    for word in words[1:]:
        before = kept[-1]
        is_two = any(
            RIGHT_TO_LEFT.search(one.text) and _LEFT_TO_RIGHT.search(other.text)
            for one, other in permutations((before, word))
        )
        if not is_two and word.is_level_with(before) and before.left <= word.left < before.right + 0.12 * word.size:
            before.text, before.right = before.text + word.text, max(before.right, word.right)
        else:
            kept.append(word)
    return kept
