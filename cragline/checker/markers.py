"""Citation markers: taking them out, putting them back, and keeping a source's own from posing as ours."""

import re
from collections.abc import Iterator, Sequence

_LABEL = r"(?:\^|(?i:sources?|doc(?:ument)?|passage|ref|quelle)[ :#]{0,2})?"
_NUMBERS = rf"{_LABEL}\d{{1,3}}(?: ?[,;，、–-] ?{_LABEL}\d{{1,3}})*"
_MARKER = rf"\[\[{_NUMBERS}\]\]|[\[［] ?{_NUMBERS} ?[\]］](?:\([^\s()]*\))?|【{_NUMBERS}(?::\d+)?(?:†[^】\n]*)?】"
_RUN = re.compile(rf"[ \t]{{0,8}}(?:{_MARKER})(?:(?:, ?| )?(?:{_MARKER}))*")
_CODE = re.compile(r"(?ms:^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z))|``[^\n]+?``|`[^`\n]+`")
_VARIABLE = re.compile(
    r"(?:\b(?:[a-z]|items|args|argv|arr|array|list|data|rows?|values|results?|parts|match|shape|matrix)"
    r"|_\w*|[a-z]\.[a-z]\w*|\b[a-z]+[A-Z]\w*|\(\))$"
)
#: Every marker and embed has one of these.
_OPENING = re.compile(r"[\[［【<]")
_ENDING = re.compile(r"(?:[.!?:。！？]+[*_]*|\s\|)?$")


def blank_code(text: str) -> str:
    """`text` with letters in place of its code, so that offsets hold."""
    return _CODE.sub(lambda code: "X" * (len(code[0]) - 2) + "_x", text)


def marker_runs(text: str) -> Iterator[re.Match[str]]:
    """Each run of markers, with the space before it."""
    blanked = blank_code(text)
    at = 0
    while run := _RUN.search(blanked, at):
        at = run.end()
        if text[run.start() - 1 : run.start()] != "`" and _is_subscript(blanked, run):
            at = run.start() + len(re.split(r"(?<=\]),? ", run[0])[0])
        elif not re.match(r"\s*\[0, ?\d", run[0]):  # an interval
            yield run


def _is_subscript(text: str, run: re.Match[str]) -> bool:
    """Whether brackets that touch a word are code. Writers also put markers there, but only where a clause ends."""
    before = text[max(0, run.start() - 40) : run.start()]
    if not run[0].startswith("[") or not re.search(r"(?:[A-Za-z_]\d*|\(\))$", before):
        return False
    ends_clause = re.match(r"[.,;:!?]?(?:\n|$)|[.,;:!?]\s", text[run.end() : run.end() + 2])
    return run[0].startswith("[0") or bool(_VARIABLE.search(before)) or not ends_clause


def take_markers(text: str) -> tuple[str, tuple[int, ...]]:
    """`text` without its markers, and their numbers in order, each once."""
    numbers: list[int] = []
    while runs := list(marker_runs(text)):  # taking one out can bring another together, as in "[[1] 2]"
        numbers += [n for run in runs for n in _numbers(run[0])]
        for run in reversed(runs):
            text = text[: run.start()] + text[run.end() :]
    return text.strip(), tuple(dict.fromkeys(numbers))


def _numbers(run: str) -> Iterator[int]:
    run = re.sub(r"\([^()]*\)|†[^】]*|(?<=\d):\d+", "", run)
    for first, last in re.findall(r"(\d+)(?: ?[–-] ?(\d+))?", run):
        yield from range(int(first), max(int(first), int(last or 0)) + 1)


def cite(text: str, markers: Sequence[int]) -> str:
    """The sentence with its markers, before the full stop."""
    if not markers:
        return text
    run = "".join(f"[{n}]" for n in dict.fromkeys(markers))
    if re.search(r"(?:```|~~~)$", text):
        return f"{text}\n{run}"
    if re.search(r"\b(?:\w\.\w|etc|Inc|Ltd|Co|Jr)\.$", text):
        return f"{text} {run}"
    ending = _ENDING.search(text)
    at = ending.start() if ending else len(text)
    return f"{text[:at].rstrip()} {run}{text[at:]}"


def defuse(text: str) -> str:
    """A source's words, with no footnote that reads as a marker and nothing that loads itself."""
    while _OPENING.search(text) and (safer := _defuse_once(text)) != text:
        text = safer
    return text.strip()


_EMBEDS = re.compile(
    r"!\[(?P<alt>[^\[\]]*)\](?:\([^()]*\)|\[[^\[\]]*\])?"
    r"|!(?=\[)"
    r"|</?(?:img|image|picture|source|script|iframe|frame|object|embed|link|meta|base|style|svg|video|audio|form"
    r"|input|a)"
    r"(?:[\s/][^<>]*>?|>)"
    r"|<\w+\s[^<>]*\b(?:on\w+|style|src|background)\s*=[^<>]*>?",
    re.IGNORECASE,
)


def embeds(text: str) -> list[re.Match[str]]:
    """The images and HTML in `text` that a page would fetch or run unasked."""
    return list(_EMBEDS.finditer(blank_code(text)))


def _defuse_once(text: str) -> str:
    for embed in reversed(embeds(text)):
        alt = text[embed.start("alt") : embed.end("alt")] if embed["alt"] else ""
        text = text[: embed.start()] + alt + text[embed.end() :]
    for run in reversed(list(marker_runs(text))):
        # Round brackets keep what may be data, as in "set sizes to [1, 2]". A lone number is a footnote.
        kept = re.sub(r"[\[［【]+([^\]］】]*)[\]］】]+", r"(\1)", run[0]) if re.search(r"\d ?[,–-] ?\d", run[0]) else ""
        text = text[: run.start()] + kept + text[run.end() :]
    return text.strip()
