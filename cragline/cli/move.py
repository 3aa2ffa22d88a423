"""cragline move"""

from typing import Annotated

from typer import Argument

from cragline.cli import options
from cragline.cli.output import out, plain, print_json


def command(
    url: Annotated[str, Argument(help="A postgresql:// database that holds no store. PGPASSWORD gives its password.")],
    store: options.Store = options.DEFAULT_STORE,
    as_json: options.Json = False,
) -> None:
    """Copy a local store to PostgreSQL, whole or not at all. Stop whatever uses it first. The folder is not changed."""
    from cragline.storage.moving import move

    rows = move(store, url)
    if as_json:
        return print_json({"rows": rows})
    for table, count in rows.items():
        out.print(f"{count:>12,}  {table}")
    out.print(plain(f"Every row was copied and compared. From now on use the URL as the store, and not {store}."))
    return None
