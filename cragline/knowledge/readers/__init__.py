"""Files to documents."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from cragline.core.documents import Document
from cragline.core.errors import ReadError, UsageError
from cragline.knowledge.readers import jsonl
from cragline.knowledge.readers.decoding import read_text
from cragline.knowledge.readers.markdown import markdown_title


def read(path: Path) -> Iterator[Document | ReadError]:
    """The documents in a file. What cannot be read is yielded, not raised, so that the rest goes on."""
    try:
        if path.suffix.lower() == ".jsonl":
            yield from jsonl.read(path)
        elif path.suffix.lower() in (".md", ".markdown", ".txt"):
            text = read_text(path)
            yield Document(
                id=path.name, text=text, title=markdown_title(text) or path.stem, uri=path.absolute().as_uri()
            )
        else:
            yield ReadError(f"{path} is of a kind that cannot be read; save it as Markdown or text.")
    except OSError as error:
        yield ReadError(f"{path} cannot be opened: {error.strerror}.")


def walk(paths: Iterable[Path | str]) -> Iterator[Path]:
    """Each named file, and the files under each named folder, in a stable order."""
    roots = [Path(path) for path in paths]
    for root in roots:
        if not root.exists():
            raise UsageError(f"{root} does not exist; check the path.")
    for root in roots:
        if not root.is_dir():
            yield root
        for folder, folders, files in os.walk(root):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield from (Path(folder, name) for name in sorted(files) if not name.startswith((".", "~$")))
