"""Progress on standard error while a model is downloaded and built. There is none unless it is asked for."""

import sys
from typing import Any

_shown = False


def show_progress(shown: bool = True) -> None:
    """Show, for the whole process, the downloads and builds that delay a model's first use."""
    global _shown
    _shown = shown


def note(message: str) -> None:
    if _shown:
        print(message, file=sys.stderr, flush=True)


def bar_class(label: str | None) -> type:
    """A progress bar of the kind that Hugging Face's client drives. With no label it is silent."""
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"desc": label, "disable": not (label and _shown)})

    return Bar
