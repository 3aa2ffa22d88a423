"""Commands, flags, environment variables and paths: an answer gives only those that its sources document."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from cragline.checker.links import without_addresses
from cragline.checker.sentences import Sentence

_SHELLS = frozenset(
    "sh bash zsh fish shell console terminal shell-session powershell pwsh ps1 pwsh-session cmd bat".split()
)
_INLINE = re.compile(r"(`+)([^`]+)\1")
_PROMPT = re.compile(r"^\s*(?:[$%>]|PS[^>\n]*>)\s+")
_COMMENT = re.compile(r"(?:^|\s)#\s.*")
_JOINT = re.compile(r"\s(?:\|\|?|&&)\s|;\s|\$\(")
_TOKEN = re.compile(r"""<[^<>\n]*>|(?:\$?\{\w+\}|<[\w-]+>|[^\s"'`=,;|()\[\]{}<>“”‘’，。])+""")
_FLAG = re.compile(r"--?[A-Za-z][\w-]*")
_VARIABLE = re.compile(r"(?:\$(?:env:)?\{?|%)?(?P<name>[A-Z][A-Z\d]*(?:_[A-Z\d]+)+)[%}]?")
_ROOTED = re.compile(r"(?:~|\.\.?|\$\{?[\w:]+\}?|%\w+%|[A-Za-z]:)[/\\]\S*|/[\w.-]+/\S+")
_WORD = re.compile(r"[a-z][a-z\d_-]*")
_PLACEHOLDER = re.compile(
    r"<.*>|(?<!\$)\{.*\}|\.\.\.|…|(?i:(?<![a-z])(?:your|my|example|path[/\\]to|foo|xxx+|some[-_])|[-_]name$)"
)
_TOLD_TO_RUN = re.compile(r"(?i)\b(?:run|running|execute|command)\W*$")


class _Manual(NamedTuple):
    """What one text documents."""

    tokens: frozenset[str]
    #: Its tokens in order, with a space on each side of each.
    running: str
    #: The opening words of each of its commands, up to the first flag, placeholder or other such argument.
    commands: frozenset[tuple[str, ...]]


def undocumented(sentence: Sentence, sources: Sequence[str], question: str) -> str | None:
    """The first command, flag, variable or path in `sentence` that neither the sources nor the asker gave."""
    if sentence.kind != "code" and "`" not in sentence.text and not any(map(_may_be_a_name, _tokens(sentence.text))):
        return None  # most sentences, for which the sources need not be indexed
    manuals = [_manual(text) for text in (*sources, question)]
    found = _in_block(sentence.text, manuals) if sentence.kind == "code" else _in_prose(sentence.text, manuals)
    return next(found, None)


def _in_block(block: str, manuals: Sequence[_Manual]) -> Iterator[str]:
    """Code in another language than a shell's is the writer's own, but for the paths and variables that it names."""
    opening, _, body = block.partition("\n")
    language = opening.strip("`~ \r").lower()
    lines = [line for line in body.replace("\\\n", " ").splitlines() if line.strip("`~ \t")]
    has_prompts = any(map(_PROMPT.match, lines))
    for line in lines:
        is_typed = bool(_PROMPT.match(line)) if has_prompts else language in _SHELLS
        if is_typed or (language in ("", "text") and _opens_a_command(line, manuals)):
            yield from _in_command_line(line, manuals)
        else:
            quoted = " ".join(re.findall(r"""["']([^"']*)["']""", line))
            yield from _unknown_names(_tokens(quoted), manuals)


def _in_prose(text: str, manuals: Sequence[_Manual]) -> Iterator[str]:
    for code in _INLINE.finditer(text):
        tokens = _tokens(code[2])
        is_run = _TOLD_TO_RUN.search(text[max(0, code.start() - 20) : code.start()])
        if len(tokens) > 1 and (is_run or _opens_a_command(code[2], manuals)):
            yield from _in_command_line(code[2], manuals)
        else:
            yield from _unknown_names(tokens, manuals)
    # Outside code, a single dash is more often punctuation than a flag.
    prose = [token for token in _tokens(_INLINE.sub(" ", text)) if not re.match(r"-[^-]", token)]
    yield from _unknown_names(prose, manuals)


def _opens_a_command(line: str, manuals: Sequence[_Manual]) -> bool:
    """Whether a line starts with a program that the sources run, or with a word and has a flag or a path after it."""
    program, *rest = _tokens(_PROMPT.sub("", line)) or [""]
    if not _WORD.fullmatch(program) or re.match(r"\s*\S+\s*[=:(]", line):
        return False
    is_known = any(len(command) > 1 and command[0] == program for manual in manuals for command in manual.commands)
    return is_known or any(_FLAG.fullmatch(token) or _ROOTED.fullmatch(token) for token in rest)


def _in_command_line(line: str, manuals: Sequence[_Manual]) -> Iterator[str]:
    for command in _JOINT.split(_COMMENT.sub("", _PROMPT.sub("", line))):
        tokens = _tokens(command)
        if not tokens or tokens[0] in ("cd", "export", "set") or _is_written(tokens, manuals):
            yield from _unknown_names(tokens, manuals)
            continue
        words = tuple(takewhile(_WORD.fullmatch, tokens))
        if not _is_documented(words, manuals):
            yield " ".join(words)
        # What a command is run on must be the very path, and not a folder above it.
        targets = [token for token in tokens[1:] if _ROOTED.fullmatch(token) or token in ("/", "~", "/*")]
        yield from (path for path in targets if not _is_held(path, manuals) and not _PLACEHOLDER.search(path))
        yield from _unknown_names(tokens, manuals)


def _is_documented(words: tuple[str, ...], manuals: Sequence[_Manual]) -> bool:
    """Whether a command's opening words are a documented command, followed by nothing but values."""
    if not words or _is_written(words, manuals):
        return True
    if not _is_held(words[0], manuals):
        return False
    if any(words[:length] in manual.commands for manual in manuals for length in range(2, min(len(words), 6))):
        return True
    return all(_is_held(word, manuals) or _PLACEHOLDER.search(word) for word in words[1:])


def _unknown_names(tokens: Sequence[str], manuals: Sequence[_Manual]) -> Iterator[str]:
    """The flags, variables and paths among `tokens` that no text holds."""
    for token in tokens:
        if _is_held(token, manuals):
            continue
        if _FLAG.fullmatch(token):
            is_bundle = token[1] != "-" and all(_is_held(f"-{letter}", manuals) for letter in token[1:])
            if not is_bundle:
                yield token
        elif not _PLACEHOLDER.search(token):
            variable = _VARIABLE.fullmatch(token)
            name = variable["name"] if variable else token.rstrip("/\\") if _ROOTED.fullmatch(token) else ""
            part = re.compile(rf"(?<![\w-]){re.escape(name.lower())}(?![\w-])")
            if name and not any(part.search(manual.running.lower()) for manual in manuals):
                yield token


def _may_be_a_name(token: str) -> bool:
    return any(form.fullmatch(token) for form in (_FLAG, _VARIABLE, _ROOTED))


def _is_held(token: str, manuals: Sequence[_Manual]) -> bool:
    return any(token in manual.tokens or (token.rstrip("/") or token) in manual.tokens for manual in manuals)


def _is_written(tokens: Sequence[str], manuals: Sequence[_Manual]) -> bool:
    return any(f" {' '.join(tokens)} " in manual.running for manual in manuals)


def _tokens(text: str) -> list[str]:
    found = _TOKEN.findall(without_addresses(text).replace("**", ""))
    return [token.rstrip(".:!?") or token for token in found]


@lru_cache(maxsize=256)
def _manual(text: str) -> _Manual:
    tokens = _tokens(text)
    spellings = {form for token in tokens for form in (token, token.rstrip("/") or token)}
    spellings |= {token.lower() for token in tokens if not token.startswith("-")}
    lines = [_PROMPT.sub("", line) for line in text.splitlines() if _PROMPT.match(line)]
    lines += [code[2] for code in _INLINE.finditer(text) if len(code[1]) < 3]
    lines += [line for block in text.split("```")[1::2] for line in block.splitlines()[1:]]
    commands = {tuple(takewhile(_WORD.fullmatch, _tokens(line))) for line in lines}
    return _Manual(frozenset(spellings), f" {' '.join(tokens)} ", frozenset(commands))
