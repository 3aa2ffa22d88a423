"""The sections that are offered with an "I don't know"."""

import re
from collections.abc import Awaitable, Callable, Sequence

from cragline.core.documents import Excerpt, Passage
from cragline.extractive.quotes import parts_of
from cragline.policies.grading import UNRELATED_COSINE, UNRELATED_LOGIT
from cragline.text.overlap import covers
from cragline.text.rows import cells

MOST_RELATED = 3
MOST_WORDS = 250
#: A difference in cosine.
AS_NEAR = 0.1
#: In characters: the space that may part two passages which follow each other.
WIDEST_GAP = 4

#: Reads passages that follow each other as one, or gives None if that cannot be done.
Join = Callable[[Sequence[Passage]], Awaitable[Passage | None]]


async def closest_sections(question: str, best_first: Sequence[Passage], join: Join) -> list[Excerpt]:
    """The first few of the documents' passages that are not plainly off the topic, and do not repeat each other.

    Passages that follow each other in a document are one section, so that three sections are three places to look.
    """
    sections: list[Excerpt] = []
    left = [passage for passage in best_first if passage.kind == "document"]
    for best in _near(left):
        if best in left and len(sections) < MOST_RELATED:
            run = _run_around(best, left)
            joined = await join(run) if len(run) > 1 else None
            left = [passage for passage in left if passage not in (run if joined else [best])]
            section = _section(question, joined.replace(headings=best.headings) if joined else best)
            if section and not any(_repeats(section, other) for other in sections):
                sections.append(section)
    return sections


def _near(passages: Sequence[Passage]) -> list[Passage]:
    """Those that are not far from the question, and those that are about as near as the nearest of them."""
    cosines = [passage.scores.get("dense", 1.0) for passage in passages if not _is_far(passage)]
    least = max(cosines, default=1.0) - AS_NEAR
    return [passage for passage in passages if not _is_far(passage) or passage.scores.get("dense", 0.0) >= least]


def _run_around(best: Passage, others: Sequence[Passage]) -> list[Passage]:
    """`best` and its neighbours among `others`, in order and as far as they fit."""
    run = [best]

    def adjoins(other: Passage) -> bool:
        if (other.doc_id, other.page, other.layout, best.layout) != (best.doc_id, best.page, "prose", "prose"):
            return False
        is_near = any(0 <= gap <= WIDEST_GAP for gap in (run[0].start - other.end, other.start - run[-1].end))
        return is_near and other.start != other.end and sum(_words(part.text) for part in (*run, other)) <= MOST_WORDS

    while neighbour := next(filter(adjoins, others), None):
        run = sorted([*run, neighbour], key=lambda passage: passage.start)
    return run


def _words(text: str) -> int:
    return len(re.findall(r"\w+", text))


def _is_far(passage: Passage) -> bool:
    """Whether some local model has scored it, and none finds that it has to do with the question."""
    floors = {"rerank": UNRELATED_LOGIT, "hop": UNRELATED_LOGIT, "dense": UNRELATED_COSINE}
    views = [passage.scores[name] < floor for name, floor in floors.items() if name in passage.scores]
    return bool(views) and all(views)


def _section(question: str, passage: Passage) -> Excerpt | None:
    """Without its heading. A long passage loses, from either end, what has fewest of the question's words."""
    if not (parts := parts_of(passage)):
        return None
    fits, sizes = [covers(question, part.shown) for part in parts], [_words(part.quote) for part in parts]
    first, last, best, size = 0, len(parts) - 1, fits.index(max(fits)), sum(sizes)
    while first < last and size > MOST_WORDS:
        if last == best or (first < best and fits[first] < fits[last]):
            first, size = first + 1, size - sizes[first]
        else:
            last, size = last - 1, size - sizes[last]
    start, end = parts[first].start, parts[last].end
    if columns := list(filter(None, cells(passage.table_head.rpartition("\n")[2]))):
        passage = passage.replace(headings=(*passage.headings, " | ".join(columns)))  # rows say nothing without them
    return Excerpt(passage=passage, start=start, end=end, shown=passage.text[start:end])


def _repeats(section: Excerpt, other: Excerpt) -> bool:
    """Whether most of it is in the other, as when two hits have grown to the same list."""
    start, end = (section.passage.start + offset for offset in (section.start, section.end))
    shared = min(end, other.passage.start + other.end) - max(start, other.passage.start + other.start)
    return section.passage.doc_id == other.passage.doc_id and shared >= 0.8 * (end - start)
