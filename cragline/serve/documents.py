"""A tenant's documents: adding, listing and deleting them, and reading a cited one."""

from functools import partial
from typing import Annotated

from fastapi import Query
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, JsonValue
from sqlalchemy import select

from cragline.core.documents import Document
from cragline.core.record import Record
from cragline.knowledge import catalogue
from cragline.knowledge.ingestion import Report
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
) -> Documents:
    """Your tenant's, in order of id, whoever may read them."""
    later = select(stored.c.key).where(stored.c.tenant == principal.tenant, stored.c.id > after).correlate(None)
    with service.knowledge.database.read() as connection:
        page = stored.c.key.in_(later.order_by(stored.c.id).limit(limit))
        found = catalogue.listings(connection, principal.tenant, page)
    return Documents(
        documents=[
            Listed(
                id=one.id,
                title=one.title,
                version=one.version,
                updated_at=one.updated,
                roles=one.access.roles,
                users=one.access.users,
            )
            for one in found.values()
        ]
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
