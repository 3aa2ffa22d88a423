"""Results go to standard output; progress and notes go to standard error."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console

if TYPE_CHECKING:
    from cragline.core.record import Record

Row = TypeVar("Row", bound="Record")

# Markup and emoji codes are off because most of what is printed is users' text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def escape_unprintable() -> None:
    """Have standard output escape what its encoding lacks, as standard error does. A pipe on Windows is cp1252."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def plain(text: str) -> str:
    """`text` without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def print_list(name: str, rows: Sequence[Row], line: Callable[[Row], str], *, as_json: bool) -> None:
    if as_json:
        print_json({name: [row.model_dump(mode="json") for row in rows]})
    elif rows:
        out.print(plain("\n".join(map(line, rows))))
    else:
        err.print("There are none.")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int, int], None]]:
    from rich.progress import Progress, ProgressColumn, SpinnerColumn, TextColumn, TimeElapsedColumn

    counts = TextColumn("{task.fields[seen]:,} documents")
    columns: list[ProgressColumn] = [SpinnerColumn(), *Progress.get_default_columns()[:3], counts, TimeElapsedColumn()]
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task(title, total=None, seen=0)
        yield lambda done, total, seen: bar.update(task, completed=done, total=total, seen=seen)
