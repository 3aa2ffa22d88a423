"""FLARE (Jiang et al., 2023): search again for the sentences that the writer is unsure of, and write anew.

The paper looks ahead one sentence at a time. This drafts the whole answer, so a sure one still costs one call.
"""

import re
from collections.abc import Iterator

from pydantic import Field

from cragline.extending import Draft, Move, Step, Technique, Turn, draft, node, search_again
from cragline.text.sentences import sentences

_WORD = re.compile(r"(?<![\[\w])\w+(?:[.,'’-]\w+)*")  # but not the number in a marker


class FLARE(Technique):
    """Drafts an answer, searches for the sentences that the chat model is unsure of, and drafts again.

    With Ollama and OpenAI's Chat Completions, a sentence is unsure if a word's probability is under `threshold`. With
    other providers, it is unsure if the local check does not support it.
    """

    #: A word less likely than this makes its sentence doubtful. Without log-probabilities, the checker decides.
    threshold: float = Field(default=0.2, gt=0, lt=1)

    @node(before="generate", exits=["retrieve", "verify_citations"], order=1)
    async def flare(self, turn: Turn, step: Step) -> Turn | Move:
        if not turn.is_unwritten:
            return turn
        if (written := await draft(turn, step, logprobs=True)) is None:
            return turn.but(draft=turn.drafts[-1]).go("verify_citations", "no new draft") if turn.drafts else turn
        if written.chances:
            queries = list(self._unsure(written))
        else:
            queries = [one.text for one in written.claims if one.verdict != "supported"]
        again = search_again(turn.but(drafts=(*turn.drafts, written)), step, queries, "a sentence is doubtful")
        return again or turn.but(draft=written).go("verify_citations", "there is nothing more to look up")

    def _unsure(self, written: Draft) -> Iterator[str]:
        """Each doubtful sentence without its unlikely words, which would only find what the writer made up."""
        unlikely = [stretch for stretch in written.chances if stretch.probability < self.threshold]
        for start, end in sentences(written.text):
            words = list(_WORD.finditer(written.text, start, end))
            sure = [w[0] for w in words if not any(one.start < w.end() and w.start() < one.end for one in unlikely)]
            if len(sure) < len(words):
                yield " ".join(sure)
