"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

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


def split(listed: str) -> list[str]:
    return [item.strip() for item in listed.split(",") if item.strip()]


def principal(user: str, tenant: str, roles: str) -> "Principal":
    from cragline.core.errors import UsageError
    from cragline.core.principal import Principal

    if not user or not tenant:
        raise UsageError("--user and --tenant cannot be empty; give a name, or leave the flag out.")
    return Principal(id=user, tenant=tenant, roles=split(roles))


def database(store: str, *, create: bool = False) -> "Database":
    from cragline.storage.database import Database

    return Database(store, create=create)
