"""Readers, chunking, the catalogue, its index, and search."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cragline.knowledge.base import Knowledge

__all__ = ["Knowledge"]


def __getattr__(name: str) -> object:
    """On first use, so that a replay can import the chunker without the index and the models."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.base"), name)
