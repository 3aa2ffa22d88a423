"""The manual as data: its pages, their fenced blocks, and the commands in those."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", *DOCS, *sorted((ROOT / "examples").glob("*/README.md"))]
#: The run id that the manual shows. It stands for that of the latest run.
RUN = "12c42f"

_TIME = r"\d+\.\d+ s\b"
_FILE = r"([\w./-]+\.(?:py|md|txt|toml|yaml|csv|jsonl?))"


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str
    #: The name that the reader is told to save it under.
    file: str | None = None
    #: The `text` block straight after a Python one.
    output: str | None = None


@dataclass(frozen=True)
class Command:
    line: str
    output: str

    @property
    def status(self):
        said = re.search(r"# exits (\d)\b", self.line)
        return int(said[1]) if said else 0


def name_of(page):
    return page.parent.name if page.parent.parent.name == "examples" else page.stem


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    parsed, found = tokens(page), []
    for at, token in enumerate(parsed):
        if token.type not in ("fence", "code_block"):
            continue
        if token.info == "text" and parsed[at - 1].info == "python":
            found[-1] = Block(**vars(found[-1]) | {"output": token.content})
            continue
        lead = parsed[at - 2].content if parsed[at - 1].type == "paragraph_close" else ""
        named = re.match(rf"# {_FILE}\n", token.content) or re.search(rf"`{_FILE}`:$", lead)
        file = named[1] if named and token.info not in ("sh", "console") else None
        found.append(Block(f"{page.name}:{token.map[0] + 1}", token.info, token.content, file))
    return found


def commands(block):
    text = re.sub(r"\\\n\s*", "", block.text)
    if block.language == "sh":
        return [Command(line, "") for line in text.splitlines() if line.strip() and not line.startswith("#")]
    before, *steps = re.split(r"^\$ ", text, flags=re.MULTILINE)
    assert not before, f"{block.place}: a console block begins with `$ `"
    return [Command(*step.partition("\n")[::2]) for step in steps]


def shows(shown, printed):
    """Spacing aside. An ellipsis stands for anything, and a time in seconds for any other."""
    pattern = ""
    for part in re.split(rf"(…|\.\.\.|{_TIME}|{RUN})", shown):
        if part in ("…", "..."):
            pattern += ".*?"
        elif part == RUN:
            pattern += "[0-9a-f]+"
        else:
            pattern += r"\d+\.\d+s" if re.fullmatch(_TIME, part) else re.escape("".join(part.split()))
    return bool(re.fullmatch(pattern, "".join(printed.split())))
