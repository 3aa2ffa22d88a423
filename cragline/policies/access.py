"""Who may read a document.

A document lists its grants and a principal holds some; one in common is enough. The index's filter and the
catalogue's check are both made from these two lists, so they cannot disagree.
"""

from cragline.core.principal import Principal
from cragline.core.record import Record

#: A tenant, a kind (`everyone`, `role` or `user`) and a name.
Grant = tuple[str, str, str]


class Access(Record):
    """The roles and users who may read a document. With neither, everyone in its tenant may."""

    roles: tuple[str, ...] = ()
    users: tuple[str, ...] = ()


def granted(tenant: str, access: Access) -> list[Grant]:
    roles = [(tenant, "role", role) for role in access.roles]
    users = [(tenant, "user", user) for user in access.users]
    return roles + users or [(tenant, "everyone", "")]


def held(principal: Principal) -> list[Grant]:
    """Never empty: to Qdrant, an empty list of alternatives matches everything."""
    roles = [(principal.tenant, "role", role) for role in principal.roles]
    return [(principal.tenant, "everyone", ""), (principal.tenant, "user", principal.id), *roles]


def may_read(principal: Principal, tenant: str, access: Access) -> bool:
    return not set(held(principal)).isdisjoint(granted(tenant, access))
