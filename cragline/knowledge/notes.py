"""Notes: text that is indexed with a chunk, and is never evidence."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from cragline.core.documents import Chunk, Document
from cragline.core.errors import UsageError
from cragline.core.record import digest
from cragline.knowledge.chunking import indexed_text

Use = Literal["search", "context", "keys"]


class Annotator:
    """Writes notes on chunks, for `Knowledge(annotators=[...])`. A subclass needs only `write`.

    A note is kept for as long as `reads` gives the same text, so nothing is written twice and no note outlives the
    words that it was made from. Notes are known by the name of the class.
    """

    #: `search` notes are embedded and keyword-indexed. The reranker, and so the grade, also sees `context` notes.
    #: `keys` are identifiers such as `old_sku_88`, which a keyword search matches only whole.
    use: Use = "search"
    #: Change it to have every note written again.
    version: str = ""
    #: How many calls of `write` may run at once, in threads.
    concurrency: int = 1

    def reads(self, document: Document, chunk: Chunk) -> str:
        """What `write` is given for this chunk. With nothing, the chunk gets no note."""
        return indexed_text(document.title, chunk)

    def write(self, text: str) -> str | Iterable[str]:
        """Return the note, or the notes, to index with a chunk. `text` is what `reads` gave for it."""
        raise NotImplementedError


class Note(NamedTuple):
    """All that one annotator wrote on one chunk, which may be nothing."""

    by: str
    version: str
    #: A hash of what it read.
    read: str
    use: Use
    texts: Sequence[str]


Notes = tuple[Note, ...]


class Earlier:
    """The notes on a document's stored chunks, to be handed on to the chunks that replace them."""

    def __init__(self, annotators: dict[str, Annotator]) -> None:
        self._annotators = annotators
        self._by_span: dict[tuple[int, int], Notes] = {}
        self._by_reading: dict[str, dict[str, Note]] = {}

    def add(self, chunk: Chunk, notes: Notes, *, is_unchanged: bool) -> None:
        """`is_unchanged` says that the document is only being cut or embedded again."""
        if is_unchanged:
            self._by_span[chunk.start, chunk.end] = notes
        for note in notes:
            self._by_reading.setdefault(note.by, {})[note.read] = note

    def of(self, document: Document, chunk: Chunk) -> Notes:
        """Where a note's annotator is not at hand, it is kept only if it was made from the chunk alone."""
        if (same := self._by_span.get((chunk.start, chunk.end))) is not None:
            return same
        found = (
            notes.get(digest(self._annotators.get(name, Annotator()).reads(document, chunk)))
            for name, notes in sorted(self._by_reading.items())
        )
        return tuple(filter(None, found))


def texts(notes: Notes, *uses: Use) -> list[str]:
    return [text for note in notes if note.use in uses for text in note.texts]


def by_name(annotators: Annotator | Iterable[Annotator]) -> dict[str, Annotator]:
    named: dict[str, Annotator] = {}
    for one in annotators if isinstance(annotators, Iterable) else [annotators]:
        if not isinstance(one, Annotator):
            raise UsageError(f"{one!r:.60} is no annotator; give an instance of cragline.extending's Annotator.")
        if (name := type(one).__name__) in named:
            raise UsageError(f"Two annotators are called {name}; make one of them a subclass with another name.")
        if one.use not in get_args(Use):
            raise UsageError(f"{name}.use cannot be {one.use!r}; choose one of {', '.join(get_args(Use))}.")
        named[name] = one
    return named
