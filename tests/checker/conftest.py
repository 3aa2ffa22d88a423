import asyncio

import pytest

from cragline.checker import check, parse
from cragline.core.documents import Passage
from cragline.models.local import Models


@pytest.fixture(scope="session")
def judge():
    """The verdict on the last sentence of a draft. `judge.pairs` holds what the model was last asked."""
    checker = Models().draft_checker

    async def entail(pairs):
        verdict_on.pairs += pairs
        return await asyncio.to_thread(checker.entail, pairs)

    def verdict_on(draft, *evidence, question="", entail=entail):
        verdict_on.pairs = []
        *before, last = parse(draft, complete=True)
        passages = [
            text
            if isinstance(text, Passage)
            else Passage(id=f"p{n}", doc_id=f"d{n}", text=text, start=0, end=len(text))
            for n, text in enumerate(evidence, 1)
        ]
        return asyncio.run(check(last, before=before, evidence=passages, question=question, entail=entail))

    return verdict_on
