"""Mending misspelt words from the documents that the asker may read, and from no others."""

from cragline.knowledge.scope import Scope
from cragline.knowledge.store import View
from cragline.knowledge.vocabulary import known_words
from cragline.text import spelling
from cragline.text.language import is_english


def mendings(view: View, question: str, scope: Scope) -> dict[str, str]:
    """A word that the embedder knows whole is a real one, and is left as it is."""

    def is_word(text: str) -> bool:
        return view.models.embedder.count_tokens(text) == 1

    rare = [word for word in spelling.words(question) if not is_word(word)] if is_english(question) else []
    found = known_words(view, rare, scope) if rare else {}
    mended = {}
    for word in [word for word in rare if word not in found][: spelling.MOST_WORDS]:
        # A hosted embedder shows no vocabulary, so with one any word may be a real one.
        slips = spelling.slips(word, cautious=not is_word("dictionary"))
        forms = known_words(view, slips, scope)
        # A slip that shares only its stem with the documents must be a real word itself.
        if meant := next((one for one in slips if one in forms and (forms[one] == one or is_word(one))), None):
            mended[word] = meant.capitalize() if word.istitle() else meant
    return mended
