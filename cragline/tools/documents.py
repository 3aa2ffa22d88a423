"""The knowledge base as tools, so that a model can search and read between its other calls."""

from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from pydantic import Field

from cragline.core.documents import Passage
from cragline.core.errors import InvalidArguments, NotFound, UsageError
from cragline.core.tools import ToolResult
from cragline.tools.contract import Options, Tool
from cragline.tools.declare import declared
from cragline.tools.results import shown, to_result
from cragline.tools.rules import ToolContext

if TYPE_CHECKING:
    from cragline.knowledge import Knowledge

MODES = ("hybrid", "dense", "keyword")
MAX_QUERY_CHARACTERS = 2000
ROOM_FOR_NOTES = 80
#: The first search also loads the models.
DEFAULTS = Options(effect="read", timeout=30, max_output=8000)


def search_tool(
    knowledge: "Knowledge",
    *,
    mode: Literal["hybrid", "dense", "keyword"] = "hybrid",
    k: int = 5,
    **options: Unpack[Options],
) -> Tool:
    """Make a tool that searches the documents that the asker may read, for `k` passages."""
    if mode not in MODES:
        raise UsageError(f"`mode` cannot be {mode!r}; choose one of: {', '.join(MODES)}.")
    if k < 1:
        raise UsageError(f"`k` cannot be {k}; give 1 or more.")

    def search_documents(
        query: Annotated[str, Field(pattern=r"\S", max_length=MAX_QUERY_CHARACTERS)], ctx: ToolContext
    ) -> list[Passage]:
        """Search the documents. Each passage found is headed by its document's title and (doc_id)."""
        return knowledge.search(query, k, ctx.principal, mode=mode)

    return declared(search_documents, DEFAULTS | options)


def lookup_tool(knowledge: "Knowledge", **options: Unpack[Options]) -> Tool:
    """Make a tool that reads a document that the asker may read, in parts that fit `max_output`."""

    def read_document(doc_id: str, ctx: ToolContext, part: Annotated[int, Field(ge=1)] = 1) -> ToolResult:
        """Read one document, by its doc_id. A long one comes in numbered parts."""
        room = made.card.max_output - ROOM_FOR_NOTES
        parts = _parts(knowledge.passages(doc_id, principal=ctx.principal), room)
        if not parts:
            raise NotFound(f"There is no document {doc_id}.")  # also when it is withheld: its name may be a secret
        if part > len(parts):
            raise InvalidArguments(f"part: the last part of {doc_id} is {len(parts)}.")
        result = to_result(parts[part - 1], "read", room + ROOM_FOR_NOTES // 2)
        return result.replace(text=f"{result.text}\n\n[Part {part} of {len(parts)}.]") if parts[1:] else result

    made = declared(read_document, DEFAULTS | options)
    return made


def _parts(passages: list[Passage], room: int) -> list[list[Passage]]:
    parts: list[list[Passage]] = []
    left = 0
    for passage in passages:
        if (size := len(shown(passage)) + 2) > left:
            parts.append([])
            left = room
        parts[-1].append(passage)
        left -= size
    return parts
