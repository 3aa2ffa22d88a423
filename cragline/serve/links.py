"""An ingested file's `uri` is its path on the server, which a caller can neither open nor has any business knowing."""

from collections.abc import Iterable
from typing import TypeVar

from cragline.core.answer import Answer, Citation, Pending
from cragline.core.events import Checked, Done, Progress

Shown = TypeVar("Shown", Answer, Checked | Done | Progress)
Asked = TypeVar("Asked", bound=Pending)


def public_uri(uri: str | None) -> str | None:
    return None if uri and uri.startswith("file:///") else uri


def without_paths(shown: Shown) -> Shown:
    if isinstance(shown, Done):
        return shown.replace(answer=without_paths(shown.answer))
    if isinstance(shown, Answer):
        pending = shown.pending and policy_without_paths(shown.pending)
        shown = shown.replace(pending=pending, related=_public(shown.related))
    return shown if isinstance(shown, Progress) else shown.replace(citations=_public(shown.citations))


def policy_without_paths(pending: Asked) -> Asked:
    return pending.replace(policy=_public(pending.policy))


def _public(citations: Iterable[Citation]) -> tuple[Citation, ...]:
    return tuple(citation.replace(uri=public_uri(citation.uri)) for citation in citations)
