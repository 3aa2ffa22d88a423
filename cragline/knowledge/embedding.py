"""Documents to chunks with vectors. No text whose vector is known is embedded again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cragline.core.documents import Chunk, Document
from cragline.core.record import digest
from cragline.knowledge.catalogue import Generation, Vector
from cragline.knowledge.chunking import chunk, indexed_text, prose
from cragline.knowledge.edit import Embedded
from cragline.knowledge.notes import Earlier, Notes, texts
from cragline.knowledge.store import checked
from cragline.models.local import Embedder
from cragline.storage.database import batches
from cragline.text.language import is_english

#: How far a chunk's notes, all together, pull its vector. They are embedded apart, so they take none of its window.
NOTES_PULL = 0.5


class Cut(NamedTuple):
    """A chunk that is ready to be embedded."""

    chunk: Chunk
    title: str
    notes: Notes

    @property
    def text(self) -> str:
        return indexed_text(self.title, self.chunk)

    @property
    def note_texts(self) -> list[str]:
        return texts(self.notes, "context", "search")

    @property
    def digest(self) -> str:
        return digest([self.text, *self.note_texts] if self.note_texts else self.text)


def embed_documents(
    documents: Iterable[tuple[Document, str, Earlier]],
    embedder: Embedder,
    generation: Generation,
    known: Mapping[str, Vector],
) -> tuple[list[list[Embedded]], int]:
    """Each document's chunks, cut by its strategy, and how many of them were not among the `known` vectors."""
    cuts = [_cut(*one, embedder) for one in documents]
    every = [part for parts in cuts for part in parts]
    embedded = iter(embed(every, embedder, generation, known))
    return [[next(embedded) for _ in parts] for parts in cuts], len({part.digest for part in every} - known.keys())


def embed(
    cuts: Sequence[Cut], embedder: Embedder, generation: Generation, known: Mapping[str, Vector]
) -> list[Embedded]:
    """A chunk's vector is that of its text, pulled towards those of its notes."""
    fresh = {key: [cut.text, *_fitted(cut.note_texts, embedder)] for cut in cuts if (key := cut.digest) not in known}
    unknown = {key: text for parts in fresh.values() for text in parts if (key := digest(text)) not in known}
    vectors = dict(known)
    for keys in batches(list(unknown)):
        made = embedder.embed_passages([unknown[key] for key in keys])
        vectors.update(zip(keys, checked(made, generation), strict=True))
    vectors |= {key: _pulled(*(vectors[digest(text)] for text in parts)) for key, parts in fresh.items()}
    return [Embedded(cut.chunk, cut.digest, is_english(cut.text), vectors[cut.digest], cut.notes) for cut in cuts]


def _cut(document: Document, strategy: str, earlier: Earlier, embedder: Embedder) -> list[Cut]:
    count, window = embedder.count_tokens, embedder.window
    parts = chunk(document, count_tokens=count, window=window, strategy=strategy, embed=embedder.embed_passages)
    return [Cut(part, document.title, earlier.of(document, part)) for part in parts]


def _fitted(notes: Sequence[str], embedder: Embedder) -> list[str]:
    """In parts that fit the window, since some embedders drop whatever does not."""
    count, window = embedder.count_tokens, embedder.window
    return [text[start:end] for text in notes for start, end in prose.by_sentence(text, count, window)]


def _pulled(own: Vector, *notes: Vector) -> Vector:
    if not notes:
        return own
    vector = own + NOTES_PULL * np.mean(notes, axis=0)
    return np.asarray(vector / np.linalg.norm(vector), np.float32)
