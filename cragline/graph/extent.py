"""How much of its document or table each passage is, so that a part never poses as the whole."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from cragline.core.documents import Passage
from cragline.core.evidence import Evidence
from cragline.graph.prompts import file_name, is_whole


@dataclass(frozen=True)
class Extent:
    #: By a passage's id: which part of a table, list or code block it is, and how to query its whole table.
    parts: Mapping[str, str] = field(default_factory=dict)
    tables: Mapping[str, str] = field(default_factory=dict)
    #: By a document's id: the share of its text that was read, and the passages that hold that.
    shares: Mapping[str, float] = field(default_factory=dict)
    passages: Mapping[str, frozenset[str]] = field(default_factory=dict)
    #: The documents that the asker or the writer asked for as a whole.
    named: frozenset[str] = frozenset()

    def notes(self, evidence: Sequence[Evidence]) -> dict[str, dict[str, str]]:
        """The attributes that tell a model so, by passage."""
        notes: dict[str, dict[str, str]] = {}
        shown = _shown_whole(evidence)
        for passage in (kept.passage for kept in evidence if kept.passage.kind == "document"):
            if part := self._part(passage, shown):
                notes[passage.id] = {"part": part}
            elif self._is_all_there(passage.doc_id, shown) and self.shares.get(passage.doc_id) == 1:
                notes[passage.id] = {"whole": "all of this file is here"}
        return notes

    def cuts(self, cited: Iterable[Passage], evidence: Sequence[Evidence]) -> list[str]:
        """What to tell the asker of an answer that rests on these passages."""
        partial = (p for p in cited if p.kind == "document" and (p.layout == "table" or p.doc_id in self.named))
        parts = ((passage, self._part(passage, _shown_whole(evidence))) for passage in partial)
        return [f"Only a part of {file_name(passage)} was read: {part}." for passage, part in parts if part]

    def _part(self, passage: Passage, shown: set[str]) -> str | None:
        is_all_there, share = self._is_all_there(passage.doc_id, shown), self.shares.get(passage.doc_id, 1)
        if passage.doc_id in self.named and passage.id not in self.parts and (share < 1 or not is_all_there):
            return f"{max(share, 0.01):.0%} of the file" if is_all_there else "some of the file"
        return self.parts.get(passage.id, "some rows" if passage.layout == "table" and not is_all_there else None)

    def _is_all_there(self, doc_id: str, shown: set[str]) -> bool:
        """Whether all that was read of a document has reached the prompt."""
        return self.passages.get(doc_id, frozenset()) <= shown


def _shown_whole(evidence: Sequence[Evidence]) -> set[str]:
    return {kept.passage.id for kept in evidence if is_whole(kept)}
