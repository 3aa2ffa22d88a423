"""Mending misspelt words from the documents that the asker may read, and from no others."""

from cragline.knowledge.scope import Scope
from cragline.knowledge.store import View
from cragline.knowledge.vocabulary import known_words
from cragline.policies.language import is_english
from cragline.policies.queries import spelling


def mendings(view: View, question: str, scope: Scope) -> dict[str, str]:
    """A word that the embedder knows whole is a real one, and is left as it is."""
    count_tokens = view.models.embedder.count_tokens
    rare = [] if not is_english(question) else [word for word in spelling.words(question) if count_tokens(word) > 1]
    found = known_words(view, rare, scope) if rare else {}
    mended = {}
    for word in [word for word in rare if word not in found][: spelling.MOST_WORDS]:
        forms = known_words(view, slips := spelling.slips(word), scope)
        # A slip that shares only its stem with the documents must be a real word itself.
        if meant := next(
            (one for one in slips if one in forms and (forms[one] == one or count_tokens(one) == 1)), None
        ):
            mended[word] = meant.capitalize() if word.istitle() else meant
    return mended
