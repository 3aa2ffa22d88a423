"""JSON Lines: one document a line."""

import json
from collections.abc import Iterator
from pathlib import Path

from cragline.core.documents import Document
from cragline.core.errors import ReadError
from cragline.knowledge.readers.decoding import read_text


def read(path: Path) -> Iterator[Document | ReadError]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                row = json.loads(line)
                yield Document(
                    id=str(row["_id"]),
                    text=row["text"],
                    title=row.get("title") or "",
                    metadata=row.get("metadata") or {},
                )
            except (ValueError, KeyError, TypeError):
                yield ReadError(f'{path}, line {number} is not a JSON object with "_id" and "text"; mend that line.')
