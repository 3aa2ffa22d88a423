"""Files, as a form brings them."""

import os
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from fastapi import Request
from starlette.datastructures import FormData, UploadFile

from cragline.core.documents import Document
from cragline.core.record import storable
from cragline.knowledge import Knowledge, readers
from cragline.knowledge.ingestion import Report
from cragline.serve.callers import Librarian
from cragline.serve.documents import unless_all_failed
from cragline.serve.errors import Rejection
from cragline.serve.service import Served

LONGEST_NAME = 255

_NAMES = {"type": "string", "description": "Who may read, separated by commas."}
_FIELDS = {
    "files": {"type": "array", "items": {"type": "string", "format": "binary"}},
    "roles": _NAMES,
    "users": _NAMES,
}
_SCHEMA = {"type": "object", "properties": _FIELDS, "required": ["files"], "additionalProperties": False}
#: Written out, because FastAPI would read a declared form before it asks who is calling.
OPENAPI = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _SCHEMA}}}}


async def upload_files(request: Request, principal: Librarian, service: Served) -> Report:
    """Add or replace files of any kind that `cragline ingest` reads. A file's name is its id."""
    await service.admission.request(principal)
    async with request.form() as form:
        files = [one for one in form.getlist("files") if isinstance(one, UploadFile)]
        # Rights that were misspelt, or put in the URL, and then ignored would publish the files.
        if not files or len(files) < len(form.getlist("files")) or set(form) - set(_FIELDS) or request.query_params:
            raise Rejection(422, "invalid_request", "Send a multipart form of `files`, and only `roles` and `users`.")
        rights = _names(form, "roles"), _names(form, "users")
        work = partial(_ingest, service.knowledge, files, principal.tenant, *rights)
        return unless_all_failed(await service.ingest(work))


def _names(form: FormData, field: str) -> list[str] | None:
    names: list[str] = []
    for value in form.getlist(field):
        if not isinstance(value, str):
            raise Rejection(422, "invalid_request", f"`{field}` is text, not a file.")
        names += filter(None, map(str.strip, value.split(",")))
    return names or None


def _ingest(
    knowledge: Knowledge, files: Sequence[UploadFile], tenant: str, roles: list[str] | None, users: list[str] | None
) -> Report:
    reading = Report()
    documents = (document for file in files for document in _read(knowledge, file, reading))
    report = knowledge.upsert(documents, tenant=tenant, roles=roles, users=users)
    report.failures += reading.failures
    report.omissions += reading.omissions
    return report


def _read(knowledge: Knowledge, file: UploadFile, report: Report) -> Iterator[Document]:
    name = PureWindowsPath(storable(file.filename or "")).name  # which parts at either kind of slash
    if not name.strip(". ") or len(name.encode()) > LONGEST_NAME:
        report.failures.append(f"A file cannot be named {name!r:.60}; give it a name of 1 to {LONGEST_NAME} bytes.")
        return
    with TemporaryDirectory(prefix="cragline-upload-") as folder:
        path = Path(folder, name)
        with path.open("wb") as copy:
            shutil.copyfileobj(file.file, copy)
        for found in readers.read(path, knowledge._readers):
            if isinstance(found, Document):
                report.omissions += readers.omissions(name, found.metadata.get(readers.LEFT_OUT))
                yield found.replace(uri=None) if found.uri == path.as_uri() else found
            else:
                report.failures.append(str(found).replace(folder + os.sep, ""))
