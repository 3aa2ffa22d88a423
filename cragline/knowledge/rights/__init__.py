"""Rights as callers write them."""

from collections.abc import Iterable, Mapping
from typing import Any

from cragline.core.documents import Document
from cragline.core.errors import UsageError
from cragline.core.record import storable
from cragline.policies.access import Access

#: One name, or several.
Names = str | Iterable[str]

_KEYS = (("roles", "allowed_roles"), ("users", "allowed_users"))


def access_of(roles: Names | None, users: Names | None) -> Access | None:
    """None when neither was given, which is not the same as opening a document to everyone."""
    if roles is None and users is None:
        return None
    return Access(roles=listed(() if roles is None else roles), users=listed(() if users is None else users))


def own_access(document: Document) -> tuple[Document, Access | None]:
    """Takes the rights out of a document's metadata, which every reader of the document is shown."""
    rest: dict[str, Any] = dict(document.metadata)
    found = ([rest.pop(key, None) for key in keys] for keys in _KEYS)
    roles, users = (next((names for names in given if names is not None), None) for given in found)
    return document.replace(metadata=rest), access_of(roles, users)


def tenant_of(tenant: str) -> str:
    if not isinstance(tenant, str) or not tenant or tenant != storable(tenant):
        raise UsageError(f"{tenant!r} cannot be a tenant; give a name, or leave it out.")
    return tenant


def listed(names: Names) -> tuple[str, ...]:
    given = [names] if isinstance(names, str | Mapping) or not isinstance(names, Iterable) else list(names)
    for name in given:
        if isinstance(name, bool) or not isinstance(name, str | int) or name == "":
            raise UsageError(f"{name!r} is not a name; give roles, users and ids as strings that are not empty.")
    return tuple(sorted({storable(str(name)) for name in given}))
