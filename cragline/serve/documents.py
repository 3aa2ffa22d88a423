"""A tenant's documents: adding, listing and deleting them, and reading a cited one."""

from functools import partial
from typing import Annotated

from fastapi import Query
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, JsonValue
from sqlalchemy import or_, select

from cragline.core.documents import Document
from cragline.core.record import Record
from cragline.knowledge import catalogue
from cragline.knowledge.ingestion import Report
from cragline.knowledge.readers import LEFT_OUT, omissions
from cragline.knowledge.rights import places, wording
from cragline.knowledge.rights.rules import Rules
from cragline.serve.callers import Asker, Librarian
from cragline.serve.errors import Rejection, not_found
from cragline.serve.links import public_uri
from cragline.serve.service import Served
from cragline.storage.tables.catalogue import documents as stored


class Source(Record):
    id: str = Field(min_length=1)
    text: str = Field(description="Markdown or plain text. Citations' offsets count its code points.")
    title: str = ""
    uri: str | None = None
    metadata: dict[str, JsonValue] = {}


class Additions(Record):
    documents: list[Source] = Field(min_length=1)
    roles: list[str] | None = Field(None, description="Who may read. Left out, a replaced document keeps its rights.")
    users: list[str] | None = None


class Listed(Record):
    id: str
    title: str
    version: int
    updated_at: float
    roles: tuple[str, ...]
    users: tuple[str, ...]
    readers: str = Field(description="Who may read it, in words.")
    reasons: list[str] = Field(description="Why, for a document that came from a folder.")
    omissions: list[str] = Field(description="What could not be read of its file.")


class Documents(Record):
    documents: list[Listed]


def read_document(doc_id: str, principal: Asker, service: Served) -> Source:
    """The whole text of a document that you may read."""
    if (document := service.knowledge.document(doc_id, principal=principal)) is None:
        raise not_found("document")
    return Source(**document.model_dump(exclude={"regions", "uri"}), uri=public_uri(document.uri))


def list_documents(
    principal: Librarian,
    service: Served,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    after: Annotated[str, Query(description="An `id`.")] = "",
    containing: Annotated[str, Query(max_length=1000, description="Part of an id or a title, in any case.")] = "",
) -> Documents:
    """Your tenant's, in order of id, whoever may read them."""
    later = select(stored.c.key).where(stored.c.tenant == principal.tenant, stored.c.id > after).correlate(None)
    if containing:
        later = later.where(or_(*(name.icontains(containing, autoescape=True) for name in stored.c["id", "title"])))
    page = stored.c.key.in_(later.order_by(stored.c.id).limit(limit))
    notes = select(stored.c.id, stored.c.metadata[LEFT_OUT], stored.c.bulky_metadata[LEFT_OUT]).where(page)
    with service.knowledge.database.read() as connection:
        found, rules = catalogue.listings(connection, principal.tenant, page), Rules(connection, principal.tenant)
        left_out = {doc_id: brief or bulky for doc_id, brief, bulky in connection.execute(notes)}
    return Documents(documents=[_listed(listing, rules, left_out.get(listing.id)) for listing in found.values()])


def _listed(listing: catalogue.Listing, rules: Rules, left_out: object) -> Listed:
    return Listed(
        id=listing.id,
        title=listing.title,
        version=listing.version,
        updated_at=listing.updated,
        roles=listing.access.roles,
        users=listing.access.users,
        readers=wording.readers(listing.access),
        reasons=wording.reasons(rules, listing) if listing.source.startswith(places.FILE) else [],
        omissions=omissions("It", left_out),
    )


async def add_documents(body: Additions, principal: Librarian, service: Served) -> Report:
    """Add or replace by id. They are stored, and can be found, when the reply comes."""
    await service.admission.request(principal)
    documents = [Document(**dict(source)) for source in body.documents]
    upsert = partial(service.knowledge.upsert, documents, tenant=principal.tenant, roles=body.roles, users=body.users)
    return unless_all_failed(await service.ingest(upsert))


async def delete_document(
    doc_id: str,
    principal: Librarian,
    service: Served,
    erase: Annotated[bool, Query(description="Also erase every run and answer that was made from it.")] = False,
) -> None:
    """Take a document out of every search."""
    await service.admission.request(principal)
    # Not behind the ingestions that wait: taking a document down may be urgent.
    if erase:
        forgotten = await run_in_threadpool(service.knowledge.forget, doc_id, tenant=principal.tenant)
        gone = forgotten.documents + forgotten.runs
    else:
        gone = await run_in_threadpool(service.knowledge.delete, doc_id, tenant=principal.tenant)
    if not gone:
        raise not_found("document")


def unless_all_failed(report: Report) -> Report:
    if report.failures and not (report.added or report.updated or report.unchanged):
        raise Rejection(422, "unreadable", " ".join(report.failures[:10]))
    return report
