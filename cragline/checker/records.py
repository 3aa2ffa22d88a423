"""JSON put into words, so that an entailment model can read it. A chunk may begin or end anywhere in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from cragline.text.sentences import sentences

_NAME = re.compile(r"""(?<=[{,])\s*(["'])(?P<name>[\w -]{1,60})\1\s*:\s*""")
_FLAGS = {"true": "yes", "false": "no", "null": "", "none": "", "": ""}
#: Characters. A longer string is read as prose.
_LONGEST_VALUE = 200


class RecordPart(NamedTuple):
    """An object's fields, or a sentence of one of its long strings."""

    start: int
    end: int
    text: str
    #: The first field of the object around it, which most often says what it belongs to.
    owner: str = ""
    #: The names of its fields that have no value.
    blanks: tuple[str, ...] = ()


@dataclass
class _Object:
    name: str
    owner: str
    start: int = 0
    end: int = 0
    fields: list[str] = field(default_factory=list)
    blanks: list[str] = field(default_factory=list)

    def part(self) -> RecordPart:
        heading = f"{self.name}: " if self.name else ""
        # After "garage: no", the model reads a whole group as a no.
        fields = sorted(self.fields, key=lambda text: text.endswith(": no"))
        return RecordPart(self.start, self.end, heading + "; ".join(fields), self.owner, tuple(self.blanks))


def is_record(text: str) -> bool:
    return "```" not in text and bool(_NAME.search(text)) and bool(re.search(r"""^\s*[\[{]|["'\d]\s*\}""", text))


def parts(text: str) -> list[RecordPart]:
    """Each object in `text` as "name: value; name: value", and each sentence of its long strings."""
    names = list(_NAME.finditer(text))
    opening = text[: names[0].start()].rstrip("{}[], \n")
    found: list[RecordPart] = []
    objects = [_Object("", "")]
    open_objects = [objects[0]]
    for name, following in pairwise([*names, None]):
        assert name
        written = text[name.end() : following.start() if following else len(text)]
        value = written.rstrip("{}[], \n\r\t")
        current, label = open_objects[-1], in_words(name["name"])
        if len(value) > _LONGEST_VALUE:
            found += _prose(text, name.end() + 1, name.end() + len(value), label)
        elif shown := _FLAGS.get(value.lower(), _plain(value)):
            current.start = current.start if current.fields else name.start("name") - 1
            current.end = name.end() + len(value)
            current.fields.append(f"{label}: {shown}")
        elif value:
            current.blanks.append(label)
        heading = label
        for bracket in re.findall(r"[{}]", written[len(value) :]):
            if bracket == "{":
                owner = next((outer.fields[0] for outer in open_objects if outer.fields), "")
                objects.append(_Object(heading, owner))
                open_objects.append(objects[-1])
            elif open_objects:
                heading = open_objects.pop().name
        if not open_objects:  # the chunk began inside an object
            objects.append(_Object("", ""))
            open_objects.append(objects[-1])
    # A chunk that begins inside a long string most likely goes on with others of its kind.
    found += _prose(text, 0, len(opening), found[0].owner.rstrip(":") if found else "")
    return sorted([*found, *(each.part() for each in objects if each.fields or each.blanks)])


def in_words(name: str) -> str:
    """A field's name as words: "outdoor seating" for `OutdoorSeating` or `outdoor_seating`."""
    return re.sub(r"_|(?<=[a-z])(?=[A-Z][a-z]{2})", " ", name).lower()


def _prose(text: str, start: int, end: int, name: str) -> Iterator[RecordPart]:
    # A space for each sign of an escaped line break, so that offsets hold.
    for first, last in sentences(text[start:end].replace("\\n", "  ")):
        yield RecordPart(start + first, start + last, _plain(text[start + first : start + last]), name and f"{name}:")


def _plain(value: str) -> str:
    value = re.sub(r"\\u([0-9a-cA-CeEfF][0-9a-fA-F]{3})", lambda code: chr(int(code[1], 16)), value)
    value = re.sub(r"(?<![\d:])(\d\d?):(\d)(?![\d:])", r"\1:0\2", value)
    value = re.sub(r"(?<![\w@])[a-z]+(?:_[a-z]+)+(?![\w@])", lambda name: in_words(name[0]), value)
    return " ".join(re.sub(r"""[\[\]"\\]|^'|'$""", "", value.replace("\\n", " ")).split())
