"""Which words occur in the documents that one asker may read."""

from collections import Counter
from collections.abc import Iterable

from cragline.knowledge import catalogue, keywords
from cragline.knowledge.scope import Scope
from cragline.knowledge.store import View

CHUNKS_AT_ONCE = 30


def known_words(view: View, words: Iterable[str], scope: Scope) -> dict[str, str]:
    """The index proposes chunks, and only their text in the catalogue counts, so stale rights reveal no word."""
    wanted = {word: term for word in words if (term := keywords.word_term(word)) is not None}
    spellings: dict[int, Counter[str]] = {}
    sought = {word.casefold(): term for word, term in wanted.items()}
    while sought and (found := _spellings(view, sought, scope)):
        spellings |= found
        sought = {word: term for word, term in sought.items() if term not in found}
    return {
        word: word if word.casefold() in spellings[term] else spellings[term].most_common(1)[0][0]
        for word, term in wanted.items()
        if term in spellings
    }


def _spellings(view: View, sought: dict[str, int], scope: Scope) -> dict[int, Counter[str]]:
    terms = set(sought.values())
    ids = view.follower.matching(dict.fromkeys(terms, 1.0), scope, CHUNKS_AT_ONCE)
    with view.database.read() as connection:
        entries = catalogue.admitted(connection, ids, scope).values()
    found: dict[int, Counter[str]] = {}
    for entry in entries:
        for word in keywords.words(entry.wording):
            if (term := keywords.word_term(word)) is not None and term in terms:
                found.setdefault(term, Counter())[word] += 1
        if all(word in found.get(term, ()) for word, term in sought.items()):
            break
    return found
