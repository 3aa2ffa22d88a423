"""A passage as the units that can be quoted from it."""

from cragline.core.documents import Excerpt, Passage
from cragline.core.sentences import sentences


def excerpts(passage: Passage) -> list[Excerpt]:
    return [Excerpt(passage=passage, start=a, end=b, shown=passage.text[a:b]) for a, b in sentences(passage.text)]
