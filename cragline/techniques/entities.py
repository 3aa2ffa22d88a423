"""An entity graph, built with no chat model: a document is about its title, and a chunk links to the names in it.

The edges are keys in the keyword index, such as `is_ada_lovelace` and `of_charles_babbage`, so looking one up is a
search: it is under the asker's rights, and an edge goes when its chunk does. Unlike GraphRAG's or HippoRAG's, an edge
has no label. The passage that makes it says what the relation is, and can be cited.
"""

import re
from collections.abc import Iterable, Iterator

from cragline.core.documents import Chunk, Document
from cragline.extending import Annotator
from cragline.text.hops import spelt_names
from cragline.text.overlap import subject_of

#: A document is looked up by the chunks that begin this near its start, or a long one would crowd out the rest.
OPENING = 300
#: In words.
LONGEST_NAME = 6
#: What one look-up brings in, and the characters of its query.
HITS = 16
LONGEST_QUERY = 8000


class Entities(Annotator):
    """An annotator that indexes the names in each chunk and its document's subject, for `EntityGraph` to follow."""

    use = "keys"

    def reads(self, document: Document, chunk: Chunk) -> str:
        """Return the keys of the chunk's names and, for an opening chunk, of its document's subject."""
        about = keys("is", [subject_of(document.title)]) if chunk.start < OPENING else []
        return " ".join([*about, *keys("of", names(chunk.text))])

    def write(self, text: str) -> str:
        """Return the keys as they are."""
        return text


def keys(edge: str, named: Iterable[str]) -> list[str]:
    """Where a store lacks the keys, a search for one still matches the words in it, since "is" and "of" are stop words.

    "has" is one too, but a question about `has_many` would then find every sentence that begins with "Many".
    """
    spelt = ("_".join(re.findall(r"[^\W_]+", name.casefold())) for name in named)
    return [f"{edge}_{name}" for name in dict.fromkeys(spelt) if len(name) > 2]


def query_for(wanted: Iterable[str], words: str) -> str:
    """The words choose among the chunks of a document, and among documents of the same name."""
    return " ".join([*wanted, words])[:LONGEST_QUERY]


def names(text: str) -> Iterator[str]:
    """With the names that may lie inside each: "Queen Anne of Britain" holds "Queen Anne" and "Britain"."""
    for run in spelt_names(text):
        words = re.sub(r"['’]s\b", "", run).split()
        yield run
        capitals = {at for at, word in enumerate(words) if not word.islower()}
        for start in sorted(capitals):
            for end in filter(capitals.__contains__, range(start, start + LONGEST_NAME)):
                if start < end or not {start - 1, end + 1} & capitals:
                    yield " ".join(words[start : end + 1])
