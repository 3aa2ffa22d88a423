"""The text and lines that a page is made of, in points from the top left of the upright text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(slots=True)
class TextRun:
    """Text on one baseline: a word, a cell or a line."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool
    #: Its place in the order of drawing, which is the order of reading in nearly all files.
    order: int

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2

    def is_level_with(self, other: "TextRun") -> bool:
        return abs(self.baseline - other.baseline) < 0.55 * max(self.size, other.size)


Line = list[TextRun]


class RuledLine(NamedTuple):
    at: float
    start: float
    end: float


class Layer(NamedTuple):
    """All on a page that runs one way."""

    words: list[TextRun]
    across: list[RuledLine]
    down: list[RuledLine]
    top: float
    bottom: float
    #: The middles of small drawings, such as ticks.
    icons: Sequence[tuple[float, float]] = ()


def joined(runs: Sequence[TextRun]) -> TextRun:
    main = max(runs, key=lambda run: len(run.text))
    text = " ".join(run.text for run in runs)
    left, right = min(run.left for run in runs), max(run.right for run in runs)
    bold = all(run.bold for run in runs)
    return TextRun(text, left, right, main.baseline, main.size, bold, min(run.order for run in runs))


def level_lines(runs: Iterable[TextRun]) -> list[Line]:
    """Neighbours in `runs` that share a baseline, each line from left to right."""
    lines: list[Line] = []
    for run in runs:
        if lines and run.is_level_with(lines[-1][0]):
            lines[-1].append(run)
        else:
            lines.append([run])
    return [sorted(line, key=lambda run: run.left) for line in lines]


def renumbered(runs: list[TextRun]) -> list[TextRun]:
    for order, run in enumerate(runs):
        run.order = order
    return runs


def upright(box: Sequence[float], turn: int) -> tuple[float, float, float, float]:
    """A box of the file as left, top, right and bottom, for text that is turned by this many right angles."""
    left, low, right, high = box
    return (
        (left, -high, right, -low),
        (low, left, high, right),
        (-right, low, -left, high),
        (-high, -right, -low, -left),
    )[turn]
