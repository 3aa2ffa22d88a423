"""Progress on standard error while a model is downloaded and built. There is none unless it is asked for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console

_console: Console | None = None


def show_progress(console: Console) -> None:
    """For the whole process. Only displays on one console can share a terminal, so it is the program's own."""
    global _console
    _console = console


def note(message: str) -> None:
    if _console:
        _console.print(message)


@contextmanager
def downloading(name: str | None) -> Iterator[type]:
    """A class of bar for Hugging Face's client to drive. With no name it is silent, and in a log it is one line."""
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    is_drawn = name and _console and _console.is_terminal
    with Progress(*columns, console=_console or Console(stderr=True), transient=True, disable=not is_drawn) as bar:
        task = bar.add_task("", total=None, visible=False)

        def advance(done: float, total: float | None) -> None:
            if name and not bar.tasks[0].visible:
                note(f"Downloading {name}" + (f" ({total / 1e6:,.0f} MB)" if total else ""))
            bar.update(task, completed=max(done, bar.tasks[0].completed), total=total, visible=True)

        yield _counter(advance)


def _counter(advance: Callable[[float, float | None], None]) -> type:
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Counter(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})
            self.update(0)

        def update(self, n: float = 1) -> None:
            self.n += n
            advance(self.n, self.total)

    return Counter
