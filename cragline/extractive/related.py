"""The sections that are offered with an "I don't know"."""

from collections.abc import Sequence

from cragline.core.documents import Excerpt, Passage
from cragline.policies.grading import is_unjudged, is_unrelated

MOST_RELATED = 3


def closest_sections(question: str, found: Sequence[Passage]) -> list[Excerpt]:
    """The best of the documents' passages, best first. None, if all that was found is plainly off the topic."""
    passages = [passage for passage in found if passage.kind == "document"]
    if all(is_unrelated(passage) or is_unjudged(passage) for passage in passages):
        return []
    return [Excerpt(passage=best, start=0, end=len(best.text), shown=best.text) for best in passages[:MOST_RELATED]]
