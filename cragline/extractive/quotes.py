"""How much of a passage makes an answer that reads well by itself."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile

from cragline.core.documents import Excerpt
from cragline.core.evidence import Statement
from cragline.policies.editing import quotation

#: Words that an answer may grow to by taking in a second sentence.
ROOM = 60

_LEANS_BACK = re.compile(r"(?:It|Its|They|Their|He|His|She|Her|This|These|That|Those|Such|Then|Otherwise)\b")
_ITEM = re.compile(r"(?:[-*+•◦▪‣●■]|\(?(?:\d{1,3}|[a-z])[.)]|Step \d+[.:])\s")
_NEXT_STEP = re.compile(r"(?:Then|Next|After that|Afterwards|Finally|Lastly|Second|Third|Once|Now)\b")


def statements(quoted: Iterable[Excerpt]) -> tuple[Statement, ...]:
    """Each item of a list and each row of a table keeps a line of its own."""
    made: list[Statement] = []
    in_lines = False
    for excerpt in quoted:
        item = _ITEM.match(excerpt.shown) if _opens_line(excerpt) else None
        if item:
            made.append(quotation(excerpt.replace(shown=excerpt.shown[item.end() :]), f"\n{item[0].strip()} "))
        else:
            is_row = excerpt.passage.layout == "table"
            made.append(quotation(excerpt, "\n" if is_row or (in_lines and _opens_line(excerpt)) else " "))
        in_lines = in_lines or bool(item)
    if len(made) == 1 and in_lines:
        return (made[0].replace(lead=" "),)
    return tuple(made)


def rounded_out(chosen: Sequence[Excerpt], parts: Sequence[Excerpt], also: Sequence[Excerpt] = ()) -> list[Excerpt]:
    """With the sentence that a pronoun leans on, and those of `also`, as far as there is room. In the text's order."""
    quoted, at = list(chosen), parts.index(chosen[0])
    lead_in = parts[at - 1 : at] if _LEANS_BACK.match(chosen[0].shown) else ()
    for extra in (*also, *lead_in):
        if extra not in quoted and length([*quoted, extra]) <= ROOM:
            quoted.append(extra)
    if quoted[-1].shown.endswith(":") or chosen[-1].shown.endswith(":"):
        quoted += [item for item in steps(chosen[-1], parts) if item not in quoted]
    return sorted(quoted, key=lambda excerpt: excerpt.start)


def to_read(best_first: Sequence[Excerpt], parts: Sequence[Excerpt]) -> list[Excerpt]:
    """What the reader is given: the two best sentences, and the neighbours that a pronoun ties to the best."""
    at = parts.index(best_first[0])
    tied = [part for pair in pairwise(parts[max(at - 1, 0) : at + 2]) if _is_tied(*pair) for part in pair]
    return [part for part in parts if part in best_first[:2] or part in tied]


def _is_tied(first: Excerpt, second: Excerpt) -> bool:
    return bool(_LEANS_BACK.match(second.shown)) or first.shown.endswith((":", "?"))


def steps(found: Excerpt, parts: Sequence[Excerpt], *, anywhere: bool = False) -> list[Excerpt]:
    """The whole list that `found` opens or is part of, with its opening line; or else the run of "Then…" after it.

    With `anywhere`, the passage's first list will do.
    """
    at, lists = parts.index(found), _lists(parts)
    near = [(first, last) for first, last in lists if first - 1 <= at <= last]
    for first, last in near or (lists if anywhere else ()):
        opened = first and parts[first - 1].shown.endswith(":")
        return list(parts[first - bool(opened) : last + 1])
    return [found, *takewhile(lambda part: _NEXT_STEP.match(part.shown), parts[at + 1 :])]


def length(quoted: Iterable[Excerpt]) -> int:
    return sum(len(re.findall(r"\w+", excerpt.shown)) for excerpt in quoted)


def _lists(parts: Sequence[Excerpt]) -> list[tuple[int, int]]:
    """The first and last excerpt of each list. An item may have several sentences."""
    lists: list[tuple[int, int]] = []
    for at, part in enumerate(parts):
        follows = bool(lists) and lists[-1][1] == at - 1
        is_item = _opens_line(part) and _ITEM.match(part.shown)
        if follows and (is_item or not re.search(r"\n\s*\n$", part.passage.text[: part.start])):
            lists[-1] = (lists[-1][0], at)
        elif is_item:
            lists.append((at, at))
    return [(first, last) for first, last in lists if first < last]


def _opens_line(excerpt: Excerpt) -> bool:
    return excerpt.passage.text[: excerpt.start].rstrip(" \t")[-1:] in ("", "\n", "\r")
