"""A document, the chunks it is cut into, and the passages that a search gives back."""

from typing import Literal

from pydantic import Field, JsonValue

from cragline.core.record import Record

Layout = Literal["prose", "table", "code"]
SourceKind = Literal["document", "tool", "web"]


class Region(Record):
    """A stretch of a document's text, and where a person would look for it."""

    start: int
    end: int
    layout: Layout = "prose"
    headings: tuple[str, ...] = ()
    page: int | None = None
    #: In words, where a page does not say it: "slide 3", "sheet Sales, rows 4-12", "lines 10-42".
    location: str | None = None
    #: For rows of a table, the caption and column headings that they must not be parted from.
    table_head: str = ""


class Document(Record):
    """Text with its structure. Every offset in cragline counts characters of `text`."""

    id: str
    text: str
    title: str = ""
    uri: str | None = None
    metadata: dict[str, JsonValue] = {}
    #: In order and not overlapping. With none, the text is read as Markdown.
    regions: tuple[Region, ...] = ()


class Chunk(Region):
    """A part of a document that is embedded and indexed as one. `text` is `document.text[start:end]`."""

    text: str


class Passage(Chunk):
    """A piece of evidence: a chunk that a search found, or the result of a tool."""

    id: str
    kind: SourceKind = "document"
    doc_id: str
    version: int = 1
    title: str = ""
    uri: str | None = None
    metadata: dict[str, JsonValue] = {}
    #: What the passages of one search are ordered by.
    score: float = 0.0
    #: The raw score of each stage that saw it: `dense`, `bm25`, `fused`, `rerank`.
    scores: dict[str, float] = {}
    #: An annotator's note that places it in its document. Rerankers read it; it is not the source's, and no evidence.
    context: str = Field(default="", exclude_if=lambda context: not context)


class Excerpt(Record):
    """A sentence, list item or table row of a passage: the unit of quoting."""

    passage: Passage
    #: Offsets in the passage's text.
    start: int
    end: int
    #: What to show a reader or a model. It differs from `quote` where a row gains its column headings.
    shown: str

    @property
    def quote(self) -> str:
        """Its text, verbatim."""
        return self.passage.text[self.start : self.end]


class Candidate(Record):
    """A chunk that some stage of a search scored, whether or not it became a hit."""

    id: str
    doc_id: str
    scores: dict[str, float]


class SearchResult(Record):
    """The hits of one search, best first, and the scores of every chunk that it considered."""

    hits: tuple[Passage, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    #: What the asker should know about how the search went, such as a model that was left out.
    notes: tuple[str, ...] = ()
