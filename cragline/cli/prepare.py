"""cragline prepare"""

import shutil
from typing import Annotated

from typer import Option

from cragline.cli import options
from cragline.cli.doctor import local_models, show
from cragline.cli.output import err, plain

Model = Annotated[str | None, Option(help="In place of the default: a Hugging Face name or a folder.", metavar="NAME")]


def command(
    multilingual: options.Multilingual = False,
    embedder: Model = None,
    reranker: Model = None,
    reader: Model = None,
    checker: Model = None,
) -> None:
    """Download, build and try the local models, so that CRAGLINE_CACHE can then be read-only and the network off."""
    from cragline.models.encoders import settings
    from cragline.models.local import MULTILINGUAL, Models

    given = {"embedder": embedder, "reranker": reranker, "reader": reader, "checker": checker}
    models = Models(**(MULTILINGUAL if multilingual else {}) | {job: name for job, name in given.items() if name})
    show(local_models(models), as_json=False)
    if downloads := settings.download_folder():  # None for Hugging Face's own cache, which is not ours to empty
        shutil.rmtree(downloads, ignore_errors=True)
    cache = settings.cache_folder()
    size = sum(path.stat().st_size for path in cache.glob("models/*/*"))
    err.print(plain(f"The built models take {size / 1e6:,.0f} MB. Run with CRAGLINE_CACHE={cache} HF_HUB_OFFLINE=1."))
