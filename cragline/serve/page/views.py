"""The routes that only the chat page uses. They are no part of the API, and may change with the page."""

import asyncio
import time
from typing import Annotated

from fastapi import Depends, Response
from pydantic import Field, TypeAdapter

from cragline.core.documents import Document
from cragline.core.principal import Principal
from cragline.core.record import Record
from cragline.graph.question import MAX_QUESTION_CHARACTERS
from cragline.serve.callers import Asker, Caller, whoami
from cragline.serve.errors import Rejection, not_found
from cragline.serve.service import Served
from cragline.traces.viewer.markdown import Node, excerpt, tree

#: Shown on each side of a quote. A whole book would stall the page.
AROUND_CHARACTERS = 20_000
MAX_MARKDOWN_CHARACTERS = 200_000
#: Of CPU time. The texts of one request that are left after it are shown as they are.
MAX_MARKDOWN_SECONDS = 0.5

_TREES = TypeAdapter(list[list[Node]])


class PageSetup(Record):
    """Who is calling, and what the page may offer them."""

    principal: Principal
    scopes: tuple[str, ...]
    is_approver: bool
    has_documents: bool
    #: Whether the application lets an asker see a tool's name, arguments and result.
    quotes_tools: bool
    #: What a tool's result is called otherwise.
    record: str
    #: The heading of an answer's related sections.
    related: str
    max_question_characters: int = MAX_QUESTION_CHARACTERS
    max_upload_bytes: int


class Texts(Record):
    """Markdown to parse."""

    texts: list[str] = Field(max_length=1000)


class Quotation(Record):
    """A citation's words, and where they began in its document."""

    doc_id: str
    quote: str
    start: int = Field(ge=0, lt=2**31)


class Located(Record):
    """A document around a quote."""

    #: None if the document no longer has the quote.
    nodes: list[Node] | None
    has_moved: bool = False
    is_cut: bool = False


def read_setup(caller: Annotated[Caller, Depends(whoami)], service: Served) -> PageSetup:
    """Return what the page needs to know before it shows anything."""
    settings = service.agent.settings
    approvers = {role for tool in service.world.tools.values() if tool.terms for role in tool.terms.roles}
    return PageSetup(
        principal=caller.principal,
        scopes=tuple(caller.scopes),
        is_approver=not approvers.isdisjoint(caller.principal.roles),
        has_documents=service.agent.knowledge is not None,
        quotes_tools=settings.editing.quote_tools,
        record=settings.wording.record,
        related=settings.wording.related,
        max_upload_bytes=service.settings.max_upload_bytes,
    )


async def parse_markdown(body: Texts, principal: Asker, service: Served) -> Response:
    """Return the tree of each text."""
    if sum(map(len, body.texts)) > MAX_MARKDOWN_CHARACTERS:
        raise Rejection(413, "too_large", f"Send at most {MAX_MARKDOWN_CHARACTERS:,} characters at a time.")
    return _json(await service.render(principal, lambda: _TREES.dump_json(_trees(body.texts), exclude_none=True)))


async def locate_quote(body: Quotation, principal: Asker, service: Served) -> Response:
    """Return the tree of a cited document, with the quote marked."""
    if (document := await asyncio.to_thread(service.knowledge.document, body.doc_id, principal=principal)) is None:
        raise not_found("document")
    return _json(await service.render(principal, lambda: _located(document, body).model_dump_json(exclude_none=True)))


def _json(content: bytes | str) -> Response:
    """A tree is serialised where it is made, since FastAPI would do that on the event loop."""
    return Response(content, media_type="application/json")


def _trees(texts: list[str]) -> list[list[Node]]:
    until = time.thread_time() + MAX_MARKDOWN_SECONDS
    return [tree(text) if time.thread_time() < until else [text] for text in texts]


def _located(document: Document, body: Quotation) -> Located:
    text = document.text
    start = body.start if text.startswith(body.quote, body.start) else text.find(body.quote)
    if start < 0:
        return Located(nodes=None)
    shown, mark = excerpt(text, (start, start + min(len(body.quote), AROUND_CHARACTERS)), AROUND_CHARACTERS)
    is_code = {region.layout for region in document.regions} == {"code"}
    return Located(nodes=tree(shown, mark, is_code=is_code), has_moved=start != body.start, is_cut=shown != text)
