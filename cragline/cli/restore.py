"""cragline restore"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cragline.cli import options
from cragline.cli.output import out, plain


def command(
    file: Annotated[Path, Argument(help="What cragline backup wrote.", show_default=False)],
    replace: Annotated[bool, Option("--replace", help="Replace the store that is there.")] = False,
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Make a local store what it was at a backup. Stop whatever uses it first."""
    from cragline.storage.backups import restore

    restore(file, store, replace=replace, by="cragline restore")
    out.print(plain(f"The store {store} is restored from {file}."))
    out.print("Repeat every erasure, revoked key and change of rights since that backup.")
    out.print(
        "Tools' writes are stopped, since later ones are not in its ledger; `cragline effects allow` lets them go on."
    )
