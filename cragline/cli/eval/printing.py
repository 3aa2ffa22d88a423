"""Reports and comparisons in the terminal."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.progress import Progress

from cragline.cli.output import err, out, plain
from cragline.evals import Report, tables
from cragline.evals.report import Change

#: In the terminal. The files have them all.
SHOWN_FAILURES = 10
#: Measures that a comparison shows only in its files.
_MINOR = ("hit_rate@", "mrr@", "citation_precision", "citation_recall", "answer_relevance", "context_relevance")
WIDTH = 80


@contextmanager
def progress() -> Iterator[Callable[[int, int], None]]:
    with Progress(console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("Trials", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def report(played: Report, change: Change | None, again: tables.Command, folder: Path | None) -> None:
    summary, failures, lines = played.summary(), list(tables.first_failures(played)), []
    for title, trial in failures[:SHOWN_FAILURES]:
        lines += [f"FAILED {title}", *(f"  {line}" for line in tables.explained(trial, again)), ""]
    if more := failures[SHOWN_FAILURES:]:
        lines += [f"{tables.counted(len(more), 'more scenario')} failed; --out or --json gives them all.", ""]
    for title, headings, rows in tables.tables(summary):
        lines += [title, *(f"  {line}" for line in _aligned([headings, *rows], "   ")), ""]
    lines += [*played.notes, tables.headline(summary), *(tables.against_baseline(change) if change else ())]
    out.print(plain("\n".join(lines + [f"The report is {folder}/report.html"] * bool(folder))))


def comparison(result: dict[str, Any], folder: Path | None) -> None:
    """One block for each measure, with a line for each setting. A name that is too long is numbered and cut."""
    shown = [table for table in tables.side_by_side(result) if not table.title.startswith(_MINOR)]
    lines = _blocks(shown, {})
    if (excess := max(map(len, lines), default=0) - WIDTH) > 0:
        room = max(max(map(len, result["settings"])) - excess, 8)
        numbered = {name: f"{number}: {name}" for number, name in enumerate(result["settings"]) if len(name) > room}
        lines = [line for label in numbered.values() for line in textwrap.wrap(label, WIDTH, subsequent_indent="   ")]
        lines += ["", *_blocks(shown, {name: f"{label[: room - 1]}…" for name, label in numbered.items()})]
    told = [*result["notes"], tables.comparison_headline(result)]
    lines += [line for sentence in told for line in textwrap.wrap(sentence, WIDTH)]
    out.print(plain("\n".join(lines + [f"The report is {folder}/comparison.html"] * bool(folder))))


def _blocks(shown: Sequence[tables.ReportTable], labels: dict[str, str]) -> list[str]:
    rows = [(labels.get(name, name), *cells) for table in shown for name, *cells in table.rows]
    aligned = iter(_aligned([("", *tables.SIDE_BY_SIDE[1:]), *rows], "  "))
    lines = [f"  {next(aligned)}"]
    for table in shown:
        lines += [table.title, *(f"  {next(aligned)}" for _ in table.rows)]
    return [*lines, ""] if shown else []


def _aligned(rows: Sequence[Sequence[str]], gap: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [gap.join(map(str.ljust, row, widths)).rstrip() for row in rows]
