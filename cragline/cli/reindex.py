"""cragline reindex"""

from typing import Annotated

from typer import Option

from cragline.cli import options
from cragline.cli.output import out, plain, progress_bar


def command(
    embedder: Annotated[str | None, Option(help="The embedding model to switch to: a name or a folder.")] = None,
    multilingual: options.Multilingual = False,
    chunking: options.Chunking = None,
    qdrant: Annotated[str | None, Option(help='The Qdrant server to rebuild on; "" for the embedded index.')] = None,
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Switch models or chunking beside the live index; run it again to resume. With no flag, rebuild the index."""
    from cragline.knowledge import Knowledge

    with Knowledge(store, qdrant=qdrant, create=False) as knowledge, progress_bar("Reindexing") as progress:
        knowledge.reindex(embedder=embedder, multilingual=multilingual, chunking=chunking, progress=progress)
    out.print(plain(f"The index is rebuilt. Its embedder is {knowledge.models.embedder.name}."))
