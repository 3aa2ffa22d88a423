"""The sections that are offered with an "I don't know"."""

from collections.abc import Sequence

from cragline.core.documents import Excerpt, Passage
from cragline.extractive.quotes import parts_of
from cragline.policies.grading import UNRELATED_COSINE, UNRELATED_LOGIT
from cragline.text.overlap import covers

MOST_RELATED = 3
MOST_WORDS = 250


def closest_sections(question: str, best_first: Sequence[Passage]) -> list[Excerpt]:
    """The first few of the documents' passages that are not plainly off the topic, and do not repeat each other."""
    sections: list[Excerpt] = []
    for passage in (passage for passage in best_first if passage.kind == "document" and not _is_far(passage)):
        if (section := _section(question, passage)) and not any(_repeats(section, other) for other in sections):
            sections.append(section)
        if len(sections) == MOST_RELATED:
            break
    return sections


def _is_far(passage: Passage) -> bool:
    """Whether some local model has scored it, and none finds that it has to do with the question."""
    floors = {"rerank": UNRELATED_LOGIT, "hop": UNRELATED_LOGIT, "dense": UNRELATED_COSINE}
    views = [passage.scores[name] < floor for name, floor in floors.items() if name in passage.scores]
    return bool(views) and all(views)


def _section(question: str, passage: Passage) -> Excerpt | None:
    """Without its heading. A long passage loses, from either end, what has fewest of the question's words."""
    if not (parts := parts_of(passage)):
        return None
    fits, sizes = [covers(question, part.shown) for part in parts], [len(part.quote.split()) for part in parts]
    first, last, best, size = 0, len(parts) - 1, fits.index(max(fits)), sum(sizes)
    while first < last and size > MOST_WORDS:
        if last == best or (first < best and fits[first] < fits[last]):
            first, size = first + 1, size - sizes[first]
        else:
            last, size = last - 1, size - sizes[last]
    start, end = parts[first].start, parts[last].end
    return Excerpt(passage=passage, start=start, end=end, shown=passage.text[start:end])


def _repeats(section: Excerpt, other: Excerpt) -> bool:
    """Whether most of it is in the other, as when two hits have grown to the same list."""
    start, end = (section.passage.start + offset for offset in (section.start, section.end))
    shared = min(end, other.passage.start + other.end) - max(start, other.passage.start + other.start)
    return section.passage.doc_id == other.passage.doc_id and shared >= 0.8 * (end - start)
