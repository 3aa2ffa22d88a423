"""The options that several commands share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cragline.core.errors import UsageError

if TYPE_CHECKING:
    from cragline.core.principal import Principal
    from cragline.storage.database import Database

DEFAULT_STORE = ".cragline"

Store = Annotated[str, Option(help="The store: a folder, or a postgresql:// URL.")]
Tenant = Annotated[str, Option(help="The tenant to act in.")]
Roles = Annotated[str, Option(help="Roles, separated by commas.", show_default=False)]
User = Annotated[str, Option(help="The asker's id.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Batch = Annotated[Path | None, Option(help="A JSON Lines file of rows; prints one JSON line a row.")]
Chunking = Annotated[str | None, Option(help="structure (the default), recursive, fixed, semantic or code.")]
Multilingual = Annotated[bool, Option("--multilingual", help="Use models that read many languages.")]
AnyTenant = Annotated[str | None, Option("--tenant", help="One tenant, in place of all.", show_default=False)]
AllTenants = Annotated[bool, Option("--all-tenants", help="Every tenant, in place of --tenant.")]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def split(listed: str) -> list[str]:
    return [item.strip() for item in listed.split(",") if item.strip()]


def principal(user: str, tenant: str, roles: str) -> "Principal":
    from cragline.core.principal import Principal

    if not user or not tenant:
        raise UsageError("--user and --tenant cannot be empty; give a name, or leave the flag out.")
    return Principal(id=user, tenant=tenant, roles=split(roles))


def database(store: str, *, create: bool = False) -> "Database":
    from cragline.storage.database import Database

    return Database(store, create=create)


def seconds_in(age: str, *, flag: str) -> float:
    if not (found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", age.strip())):
        raise UsageError(f"{flag} cannot be {age}; give a number and s, m, h, d or w, as in 30d.")
    return float(found[1]) * _SECONDS[found[2]]


def tenants(tenant: str, all_tenants: bool) -> str | None:
    if not tenant:
        raise UsageError("--tenant cannot be empty; give a name, or --all-tenants.")
    return None if all_tenants else tenant
