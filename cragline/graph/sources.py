"""An answer's sources, as they are listed for the asker."""

from collections.abc import Iterable

from cragline.core.answer import QUERIED, Citation
from cragline.graph.settings import Settings


def listed(citations: Iterable[Citation], settings: Settings) -> list[Citation]:
    """Without a tool's name, arguments or raw result, unless the application lets the asker see those."""
    blank = {"doc_id": settings.wording.record, "title": "", "quote": "", "start": 0, "end": 0}
    return [
        citation.replace(**blank) if _is_record(citation) and not settings.editing.quote_tools else citation
        for citation in citations
    ]


def _is_record(citation: Citation) -> bool:
    return citation.kind == "tool" and citation.location != QUERIED
