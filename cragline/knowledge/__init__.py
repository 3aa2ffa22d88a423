"""Readers, chunking, the catalogue, its index, and search."""

from cragline.knowledge.base import Knowledge

__all__ = ["Knowledge"]
