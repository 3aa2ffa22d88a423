"""How much of a document's metadata goes with each of its passages."""

import json
from collections.abc import Mapping
from typing import Any

from cragline.core.documents import Passage

#: In bytes of JSON. Every chunk in the index and every hit in a journal carries this part.
PASSAGE_METADATA_BYTES = 16_000


def split_metadata(metadata: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split JSON metadata into the smallest fields that together fit a passage, and the bulky rest."""
    sizes = {key: json_size({key: value}) for key, value in metadata.items()}
    room, fitting = PASSAGE_METADATA_BYTES, set()
    for key in sorted(sizes, key=sizes.__getitem__):
        room -= sizes[key]
        if room >= 0:
            fitting.add(key)
    brief = {key: value for key, value in metadata.items() if key in fitting}
    return brief, {key: value for key, value in metadata.items() if key not in fitting}


def json_size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def passage_bytes(passage: Passage) -> int:
    """What a passage counts for in `max_bytes`: its text and its metadata."""
    return len(passage.text.encode()) + (json_size(passage.metadata) if passage.metadata else 0)
