"""Readers, chunking, the catalogue, its index, and search."""

from typing import TYPE_CHECKING

from cragline.core.exports import lazily

if TYPE_CHECKING:
    from cragline.knowledge.base import Knowledge

__all__ = ["Knowledge"]
# A replay imports the chunker, and does without the index and the models.
__getattr__ = lazily(__name__, {"Knowledge": "base"})
