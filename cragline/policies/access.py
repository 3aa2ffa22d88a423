"""Who may read a document.

A document lists its grants and a principal holds some; one in common is enough. The index's filter and the
catalogue's check are both made from these two lists, so they cannot disagree.
"""

from cragline.core.principal import Principal
from cragline.core.record import Record

#: A tenant, a kind (`everyone`, `role` or `user`) and a name.
Grant = tuple[str, str, str]


class Hold(Record):
    """Why a document has fewer readers than its rule gives."""

    #: The id of the document that its text was in: empty if that is not known, and None if the text has not moved.
    text_of: str | None = None
    #: How far above the file the rule is that its text was under, if that rule is above it at all.
    levels: int | None = None


class Access(Record):
    """The roles and users who may read a document. With neither, everyone in its tenant may."""

    roles: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    #: Whether they come from the document's folder, and so change with it.
    inherited: bool = False
    #: Whether they come from the document's own row of JSON Lines.
    from_row: bool = False
    held: Hold | None = None

    @property
    def readers(self) -> "Access":
        """The roles and users alone, without where they come from."""
        return Access(roles=self.roles, users=self.users)

    @property
    def is_open(self) -> bool:
        return not (self.roles or self.users)


#: Stands in for readers when none are left, since an empty list lets everyone in. No principal has this id.
NOBODY = ""


def narrowest(first: Access, second: Access) -> Access:
    """Lets in nobody whom either would keep out."""
    if first.is_open or second.is_open:
        return second if first.is_open else first
    roles = tuple(role for role in first.roles if role in second.roles)
    users = tuple(user for user in first.users if user in second.users)
    return first.replace(roles=roles, users=users if roles or users else (NOBODY,))


def covers(wider: Access, narrower: Access) -> bool:
    """Whether everyone whom `narrower` lets in is let in by `wider`."""
    if wider.is_open or narrower.is_open:
        return wider.is_open
    return set(narrower.roles) <= set(wider.roles) and set(narrower.users) - {NOBODY} <= set(wider.users)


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
