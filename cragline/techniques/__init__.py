"""Published RAG techniques, each a small object for a seam that exists. docs/techniques.md says what each is worth."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass

# Each is imported on first use, so that a replay loads no model's library.
_HOMES: dict[str, str] = {}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
