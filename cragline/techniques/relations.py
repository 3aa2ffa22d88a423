"""The entity graph as a tool, for questions about how things are related."""

import re
from typing import TYPE_CHECKING, Annotated, Unpack

from pydantic import Field

from cragline.core.documents import Passage
from cragline.techniques.entities import HITS, keys, query_for
from cragline.text.overlap import whole
from cragline.tools.contract import Options, Tool
from cragline.tools.declare import declared
from cragline.tools.documents import DEFAULTS
from cragline.tools.rules import ToolContext

if TYPE_CHECKING:
    from cragline.knowledge import Knowledge

Name = Annotated[str, Field(pattern=r"\w", max_length=200)]


def relations_tool(knowledge: "Knowledge", **options: Unpack[Options]) -> Tool:
    """Look up names in the documents that the asker may read. It gives passages, so that an answer can cite them."""

    def find_relations(
        names: Annotated[list[Name], Field(min_length=1, max_length=4)], ctx: ToolContext
    ) -> list[Passage]:
        """Find what the documents say of people, places or things, by name. Give two to see what connects them."""
        query = query_for(keys("is", names) + keys("of", names), " ".join(names))
        hits = knowledge.retrieve(query, k=HITS, principal=ctx.principal, mode="keyword", rerank=False).hits

        def closeness(hit: Passage) -> tuple[int, int]:
            return _count(names, whole(hit)), _count(names, hit.title)

        return sorted((hit for hit in hits if any(closeness(hit))), key=closeness, reverse=True)

    return declared(find_relations, DEFAULTS | options)


def _count(names: list[str], text: str) -> int:
    """In any case, since a model may give a name as the asker typed it. Scripts without spaces have no word's edge."""
    spellings = (r"\W+".join(re.findall(r"\w+", name)) for name in names)
    return sum(bool(re.search(rf"(?<![a-z\d]){one}(?![a-z\d])", text, re.IGNORECASE)) for one in spellings)
