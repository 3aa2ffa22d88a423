"""A passage as paragraphs, lists and code blocks, and how what is chosen of them is written out as an answer."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, takewhile
from operator import itemgetter

from cragline.core.documents import Excerpt, Passage
from cragline.core.evidence import Statement
from cragline.policies.editing import quotation
from cragline.text.excerpts import excerpts
from cragline.text.sentences import trimmed

#: The words that a fact may grow to by taking in a second sentence, that are quoted of one paragraph, and that an
#: answer of several paragraphs, a list or code should keep to.
ROOM, PARAGRAPH, WHOLE = 60, 80, 150
#: In words. The lines of a sentence that is only wrapped are longer.
SHORT_LINE = 7

#: What is quoted whole or not at all: a paragraph, with the list or code that it leads to.
Unit = list[Excerpt]

_LEANS_BACK = re.compile(r"(?:It|Its|They|Their|He|His|She|Her|This|These|That|Those|Such|Then|Otherwise)\b")
_ITEM = re.compile(r"(?:[-*+•◦▪‣●■]|\(?(?:\d{1,3}|[a-z])[.)]|Step \d+[.:])\s")
_NEXT_STEP = re.compile(r"(?:Then|Next|After that|Afterwards|Finally|Lastly|Second|Third|Once|Now)\b")
_CODE = re.compile(
    r"^[ \t]*+(?P<fence>`{3,}+|~{3,}+)[^\n`]*+\n(?P<fenced>(?:.*\n)*?)[ \t]*+(?P=fence)[`~]*+[ \t\r]*+$"
    r"|(?<=:\n\n)(?P<indented>(?:(?: {4}|\t)(?![ \t]*+(?:```|~~~|[-*] |\d+\. )).*+\n?)++)",
    re.MULTILINE,
)
_ENDED = re.compile(r"[.!?:。！？：][\"'”’)*_]*$")
_EMPHASIS = re.compile(r"`[^`]*`|(?<![\w*/=-])(\*\*|_)(?P<stressed>[^\s*_][^*_]{0,300})(?<!\s)\1(?![\w*/])")
_LINK = re.compile(r"(?<![!\w\]])\[([^\[\]]{1,300})\]\(((?:[^()]|\([^()]*\)){1,1000})\)")


def parts_of(passage: Passage) -> list[Excerpt]:
    """Its sentences, items and rows as plain text, and each block of code as one."""
    if passage.layout == "code":
        start, end = trimmed(passage.text, 0, len(passage.text))
        return [Excerpt(passage=passage, start=start, end=end, shown=_fenced(passage.text))] if start < end else []
    code = []
    for block in _CODE.finditer(passage.text) if passage.layout == "prose" else ():
        start, end = trimmed(passage.text, *block.span())
        if (lines := block["fenced"] or block["indented"] or "").strip():
            code.append(Excerpt(passage=passage, start=start, end=end, shown=_fenced(lines)))
    prose = (part for part in excerpts(passage) if not any(block.start <= part.start < block.end for block in code))
    plain = (part.replace(shown=_plain(part.shown)) for whole in _rejoined(prose) for part in _lines_of(whole))
    return sorted([*plain, *code], key=lambda part: part.start)


def _lines_of(part: Excerpt) -> list[Excerpt]:
    """A long run of short lines with no full stop, as in a form or a fact box, is its lines and no sentence."""
    lines = list(re.finditer(r"\S[^\n]*\S|\S", part.quote))
    if part.passage.layout != "prose" or not PARAGRAPH < length([part]) < SHORT_LINE * len(lines):
        return [part]
    return [part.replace(start=part.start + line.start(), end=part.start + line.end(), shown=line[0]) for line in lines]


def units(parts: Sequence[Excerpt]) -> list[Unit]:
    """One passage's parts, grouped."""
    grouped = [[part] for part in parts[:1]]
    for before, part in pairwise(parts):
        is_new = _gap(before, part).count("\n") > 1 or (_opens_line(part) and not _is_wrapped(part.passage))
        is_inside = _is_item(part) or is_code(part) or bool(_indent(part) and any(map(_is_item, grouped[-1])))
        if is_new and not (is_inside or before.shown.endswith((":", "："))):
            grouped.append([])
        grouped[-1].append(part)
    return grouped


def items(unit: Unit) -> list[Unit]:
    """The outer items of a list, each after the line that leads in to the list. Else the sentences, one by one."""
    starts = [at for at, part in enumerate(unit) if _is_item(part)]
    outer = [at for at in starts if _indent(unit[at]) <= _indent(unit[starts[0]])]
    if not outer:
        return [unit] if any(map(is_code, unit)) else [[part] for part in unit]
    before, lead_in = unit[: outer[0]], unit[max(outer[0] - 1, 0) : outer[0]]
    return [*filter(None, [before[:-1]]), *([*lead_in, *unit[at:end]] for at, end in pairwise([*outer, len(unit)]))]


def abridged(unit: Unit, room: int) -> Unit:
    """Every outer item of a long list, and its commands. If that makes it fit, other details give way to "…"."""
    outermost = min(map(_indent, filter(_is_item, unit)), default=0)
    kept = list(unit)
    for at in range(len(unit) - 1, 0, -1):
        before, part, after = kept[at - 1], unit[at], kept[at + 1 : at + 2]
        is_outer = _is_item(part) and _indent(part) <= outermost
        if length(kept) > room and not (is_outer or any(map(is_code, [before, part, *after]))):
            kept[at - 1 : at + 1] = [before.replace(shown=f"{before.shown} …")]
    return kept if length(kept) <= room else unit


def opening(section: Passage, depth: int, sentences: int) -> list[Excerpt]:
    """A section as one item of a list: its heading, and so many of its first sentences."""
    parts = parts_of(section)
    prose = (part for part in parts[:sentences] if not is_code(part))
    said = [_ITEM.sub("", part.shown, count=1) if _is_item(part) else part.shown for part in prose]
    return [part.replace(shown=f"- {': '.join([section.headings[depth], *said])}") for part in parts[:1]]


def is_only_headings(passage: Passage) -> bool:
    return all(line.strip("# \r") in ("", *passage.headings) for line in passage.text.split("\n"))


def has_list(unit: Unit) -> bool:
    return sum(map(_is_item, unit)) > 1


def has_steps(unit: Unit) -> bool:
    return sum(_is_item(part) and part.shown[0].isalnum() for part in unit) > 1


def is_prose(unit: Unit) -> bool:
    return not any(_is_item(part) or is_code(part) or part.passage.layout == "table" for part in unit)


def is_code(part: Excerpt) -> bool:
    """Whether `parts_of` has fenced it. No sentence is such, since a bare fence is never part of one."""
    return bool(re.fullmatch(r"(`{3,})\n.*\n\1", part.shown, re.DOTALL))


def statements(quoted: Sequence[Excerpt], room: int, *, in_paragraphs: bool) -> tuple[Statement, ...]:
    """One for each paragraph, item, row and block of code. Links to the web are kept, if there is room for them.

    Without `in_paragraphs`, the sentences of two passages run on, as the steps of one argument do.
    """
    linked = [_with_links(part) for part in quoted]
    quoted = linked if length(linked) <= room else quoted
    quoted = [part.replace(shown=re.sub(r"^#{1,6} ", "", part.shown)) for part in quoted]
    made: list[Statement] = []
    numbers: dict[int, int] = {}
    for before, part in zip([None, *quoted], quoted, strict=False):
        if is_code(part):
            made.append(Statement(text=part.shown, lead="\n\n", excerpts=(part,)))
        elif _is_item(part) and (item := _ITEM.match(part.shown)):
            marker = _numbered(item[0].strip(), _indent(part), numbers)
            bullet = f"\n{' ' * _indent(part)}{marker} " if len(quoted) > 1 else " "
            made.append(quotation(part.replace(shown=part.shown[item.end() :]), bullet))
        elif (
            (lead := _lead(before, part, in_paragraphs=in_paragraphs)) == " "
            and before
            and not _gap(before, part).strip()
        ):
            text = f"{made[-1].text} {quotation(part).text}"
            made[-1] = made[-1].replace(text=text, excerpts=(*made[-1].excerpts, part))
        else:
            made.append(quotation(part, lead))
    return tuple(made)


def rounded_out(chosen: Sequence[Excerpt], parts: Sequence[Excerpt]) -> list[Excerpt]:
    """With the sentence that a pronoun leans on, if there is room."""
    at = parts.index(chosen[0])
    longer = [*parts[max(at - 1, 0) : at], *chosen]
    return longer if _LEANS_BACK.match(chosen[0].shown) and length(longer) <= ROOM else list(chosen)


def with_ties(best_first: Sequence[Excerpt], parts: Sequence[Excerpt]) -> list[Excerpt]:
    """The two best sentences, and the neighbours that a pronoun ties to the best."""
    at = parts.index(best_first[0])
    tied = [part for pair in pairwise(parts[max(at - 1, 0) : at + 2]) if _is_tied(*pair) for part in pair]
    return [part for part in parts if part in best_first[:2] or part in tied]


def steps(found: Excerpt, parts: Sequence[Excerpt], *, anywhere: bool = False) -> list[Excerpt]:
    """The whole list that `found` opens or is part of, with its opening line; or else the run of "Then…" after it.

    With `anywhere`, the passage's first list will do.
    """
    lists = [_from_lead_in(unit) for unit in units(parts) if has_list(unit)]
    near = [unit for unit in lists if found in unit] or (lists if anywhere else [])
    later = parts[parts.index(found) + 1 :]
    return near[0] if near else [found, *takewhile(lambda part: _NEXT_STEP.match(part.shown), later)]


def text_of(quoted: Iterable[Excerpt]) -> str:
    return " ".join(part.shown for part in quoted)


def length(quoted: Iterable[Excerpt]) -> int:
    return sum(len(re.findall(r"\w+", excerpt.shown)) for excerpt in quoted)


def _rejoined(parts: Iterable[Excerpt]) -> list[Excerpt]:
    """A sentence that is wrapped before a link or a capital is one again."""
    joined: list[Excerpt] = []
    for part in parts:
        is_cut = joined and part.shown == part.quote and not _ENDED.search(joined[-1].shown) and not _is_item(part)
        if is_cut and (gap := _gap(joined[-1], part)).isspace() and gap.count("\n") == 1 and _is_wrapped(part.passage):
            joined[-1] = joined[-1].replace(end=part.end, shown=joined[-1].shown + gap + part.shown)
        else:
            joined.append(part)
    return joined


def _from_lead_in(unit: Unit) -> Unit:
    first = next(at for at, part in enumerate(unit) if _is_item(part))
    return unit[first - bool(first and unit[first - 1].shown.endswith(":")) :]


def _is_tied(first: Excerpt, second: Excerpt) -> bool:
    return bool(_LEANS_BACK.match(second.shown)) or first.shown.endswith((":", "?"))


def _fenced(lines: str) -> str:
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", lines))])
    return "\n".join((ticks, textwrap.dedent(lines).strip("\r\n"), ticks))


def _with_links(part: Excerpt) -> Excerpt:
    """A link to another file or heading leads nowhere from an answer."""
    if part.shown != _plain(part.quote):
        return part
    return part.replace(shown=_plain(part.quote, lambda link: link[0] if link[2].startswith("http") else link[1]))


def _plain(markdown: str, link: Callable[[re.Match[str]], str] = itemgetter(1)) -> str:
    """Without marks of emphasis, and by default with only the text of each link."""
    return _EMPHASIS.sub(lambda found: found["stressed"] or found[0], _LINK.sub(link, markdown))


def _numbered(marker: str, indent: int, numbers: dict[int, int]) -> str:
    """Markdown lets every item be "1.". `numbers` holds the last number at each indent."""
    for deeper in [other for other in numbers if other > indent]:
        del numbers[deeper]
    if not marker[:-1].isdecimal():
        return marker
    numbers[indent] = numbers.get(indent, 0) + 1 if marker[:-1] == "1" else int(marker[:-1])
    return f"{numbers[indent]}{marker[-1]}"


def _lead(before: Excerpt | None, part: Excerpt, *, in_paragraphs: bool) -> str:
    if before is None:
        return " "
    if (part.passage.layout == "table" or part.quote.startswith("|")) and not is_code(before):
        return "\n"
    if before.passage.id != part.passage.id and not is_code(before):
        return "\n\n" if in_paragraphs else " "
    if is_code(before) or _gap(before, part).count("\n") > 1:
        return "\n\n"
    return "\n" if "\n" in _gap(before, part) and not _is_wrapped(part.passage) else " "


def _gap(before: Excerpt, part: Excerpt) -> str:
    """The text between them. Between two passages there is no telling, so it is not blank."""
    is_onward = before.passage.id == part.passage.id and before.end <= part.start
    return part.passage.text[before.end : part.start] if is_onward else "…"


def _is_wrapped(passage: Passage) -> bool:
    """Whether a line may end in the middle of a paragraph, as it may unless long lines alone part the paragraphs."""
    has_layout = bool(passage.headings) or "\n\n" in passage.text or "\n\r\n" in passage.text
    return has_layout or max(map(len, passage.text.split("\n"))) <= 120


def _is_item(part: Excerpt) -> bool:
    return bool(_ITEM.match(part.shown)) and _opens_line(part)


def _indent(part: Excerpt) -> int:
    return len(_line_before(part)) if _opens_line(part) else 0


def _opens_line(part: Excerpt) -> bool:
    return not _line_before(part).strip()


def _line_before(part: Excerpt) -> str:
    text = part.passage.text
    return text[text.rfind("\n", 0, part.start) + 1 : part.start]
