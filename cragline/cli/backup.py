"""cragline backup"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from cragline.cli import options
from cragline.cli.output import out, plain


def command(
    file: Annotated[Path, Argument(help="A new file.", show_default=False)],
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Copy a local store to one file, while it is in use. The index is left out, and is rebuilt after a restore."""
    from cragline.storage.backups import back_up

    back_up(store, file)
    out.print(plain(f"The store is backed up in {file}, and the copy was checked."))
