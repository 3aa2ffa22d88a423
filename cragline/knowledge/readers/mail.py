"""E-mail, as eml and Outlook's msg: the main headers, the body and the attachments."""

import email
import email.policy
import re
from collections.abc import Iterator
from email.message import EmailMessage
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from cragline.core.documents import Document
from cragline.knowledge import readers
from cragline.knowledge.readers.decoding import decode
from cragline.knowledge.readers.draft import LEFT_OUT, DocumentDraft
from cragline.knowledge.readers.failures import NoDocument, Unreadable
from cragline.knowledge.readers.html import write_fragment
from cragline.knowledge.readers.markdown import markdown_regions

_HEADERS = ("From", "To", "Cc", "Date")
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_MOST_NESTED = 10


class _Message(NamedTuple):
    subject: str
    headers: dict[str, str]
    text: str
    html: str
    #: Each name with its bytes, or with the message that it is. None stands for what cannot be got at.
    attachments: list[tuple[str, "bytes | _Message | None"]]


def read(path: Path) -> Document:
    data = path.read_bytes()
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        return _document(_outlook(data))
    return _document(
        _mime(email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default), 0)
    )


def _document(message: _Message) -> Document:
    draft = DocumentDraft()
    draft.heading(1, message.subject)
    for name, value in message.headers.items():
        draft.paragraph(f"{name}: {value}" if value else "")
    if message.html.strip():
        write_fragment(message.html, draft)
    else:
        draft.plain_text(message.text)
    for name, content in message.attachments:
        _attach(name, content, draft)
    document = draft.document(message.subject)
    headers = {name.lower(): value for name, value in message.headers.items() if value}
    return document.replace(metadata=document.metadata | headers)


def _attach(name: str, content: bytes | _Message | None, draft: DocumentDraft) -> None:
    place = f"attachment {name}"
    if content is None:
        draft.leave_out("a part that only Outlook opens", place=place, advice="save it as a file of its own")
        return
    for found in [_document(content)] if isinstance(content, _Message) else _read_attached(name, content):
        if isinstance(found, Document):
            regions = found.regions or markdown_regions(found.text)
            draft.include(found.text, [one.replace(location=place, headings=(name, *one.headings)) for one in regions])
            left_out: Any = found.metadata.get(LEFT_OUT, [])
            for what in left_out:
                draft.leave_out(what, place=place)
        elif found:
            draft.leave_out("all or part of an attachment", place=place, advice=found)


def _read_attached(name: str, content: bytes) -> Iterator[Document | str]:
    """Its documents, and the reason for each failure. A logo has neither."""
    with TemporaryDirectory(prefix="cragline-attachment-") as folder:
        path = Path(folder, "attachment" + re.sub(r"[^\w.]", "", PureWindowsPath(name).suffix)[:20])
        path.write_bytes(content)
        for found in readers.read(path):
            if not isinstance(found, NoDocument):
                yield found if isinstance(found, Document) else str(found).replace(str(path), "it").rstrip(".")


def _mime(message: EmailMessage, depth: int) -> _Message:
    if message.get_content_type() in ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"):
        raise Unreadable("is encrypted; save a copy that is not")
    if depth > _MOST_NESTED:
        raise Unreadable(f"has messages nested more than {_MOST_NESTED} deep; save the inner ones as files")
    bodies: dict[str, list[str]] = {"text/plain": [], "text/html": []}
    attachments: list[tuple[str, bytes | _Message | None]] = []
    for part in _shown_parts(message):
        kind, name = part.get_content_type(), part.get_filename()
        if kind == "message/rfc822":
            inner = _mime(part.get_payload(0), depth + 1)
            attachments.append((name or inner.subject or "message", inner))
        elif kind in bodies and not name:
            bodies[kind].append(_part_text(part))
        elif kind not in _SIGNATURES:
            attachments.append((name or f"unnamed.{part.get_content_subtype()}", part.get_payload(decode=True) or b""))
    text, html = ("\n\n".join(parts) for parts in bodies.values())
    if text and html:
        attachments.append(("text", _Message("", {}, text, "", [])))
    headers = {name: str(message.get(name, "")) for name in _HEADERS}
    if sent := getattr(message["Date"], "datetime", None):
        headers["Date"] = sent.isoformat(" ", "minutes")
    return _Message(str(message.get("Subject", "")), headers, text, html, attachments)


def _shown_parts(part: Any) -> Iterator[Any]:
    """Of several versions of one body, a mail program shows the richest."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    inner = list(part.iter_parts())
    if part.get_content_subtype() == "alternative":
        inner = [one for one in inner if one.is_multipart() or one.get_content_subtype() in ("html", "plain")][
            -1:
        ] or inner
    for one in inner:
        yield from _shown_parts(one)


def _part_text(part: Any) -> str:
    data = part.get_payload(decode=True) or b""
    try:
        return str(data.decode(part.get_content_charset("ascii")))
    except (LookupError, UnicodeError):  # Mail programs often declare a wrong one.
        return decode(data)


def _outlook(data: bytes) -> _Message:
    from oxmsg import Message

    message = Message.load(data)
    stated = {name.lower(): value for name, value in message.message_headers.items()}
    recipients = ", ".join(one.email_address or one.name for one in message.recipients)
    sent = message.sent_date.isoformat(" ", "minutes") if message.sent_date else ""
    headers = {
        "From": message.sender or "",
        "To": stated.get("to") or recipients,
        "Cc": stated.get("cc", ""),
        "Date": sent,
    }
    headers = {name: str(email.policy.default.header_factory("Subject", value)) for name, value in headers.items()}
    attachments: list[tuple[str, bytes | _Message | None]] = [
        (one.file_name or "unnamed", one.file_bytes if one.attached_by_value else None) for one in message.attachments
    ]
    if message.body is None and message.html_body is None:
        attachments.append(("body", None))
    return _Message(message.subject or "", headers, message.body or "", message.html_body or "", attachments)
