"""Seeing a run: as text, as data, and as one offline page."""

from cragline.traces.viewer.report import page

__all__ = ["page"]
