"""Everything in a scope, when that is little."""

import numpy as np

from cragline.core.documents import Passage
from cragline.core.metadata import passage_bytes
from cragline.knowledge import catalogue
from cragline.knowledge.scope import Scope
from cragline.knowledge.store import View

MOST_PASSAGES = 200


def everything(view: View, scope: Scope, max_bytes: int) -> tuple[Passage, ...]:
    """In the documents' order. Nothing if there is more than `max_bytes`, or the index cannot say that it is all.

    The index is asked for one point too many, so finding that a scope is large costs one look and no embedding.
    """
    anywhere = np.ones(view.follower.generation.dimensions, np.float32)
    ids = view.follower.nearest(anywhere, scope, MOST_PASSAGES + 1, MOST_PASSAGES + 1)
    if len(ids) > MOST_PASSAGES or not view.current:
        return ()
    with view.database.read() as connection:
        entries = catalogue.admitted(connection, ids, scope).values()
    passages = tuple(entry.passage for entry in sorted(entries, key=lambda entry: (entry.doc_id, entry.position)))
    return passages if sum(map(passage_bytes, passages)) <= max_bytes else ()
