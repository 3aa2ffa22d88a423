"""Questions by their meaning: which are the same, and which of those the documents cannot answer."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from cragline.core.record import Record
from cragline.reports.rows import RunRow

Vectors = NDArray[np.float32]

#: The cosine from which two questions are taken for wordings of one.
SAME = 0.75
#: Grouping takes time that grows with the square of this. Past it, the rarest wordings are left out.
MAX_WORDINGS = 5000
#: The refusals that are the documents' doing, and not a model's, a tool's or a budget's.
_GAPS = ("no_hits", "low_confidence", "insufficient_context", "conflicting_evidence", "repeated_refusals")


class Meanings:
    """Embeds each wording once."""

    def __init__(self, embed: Callable[[str], Vectors]) -> None:
        self._embed = embed
        self._known: dict[str, Vectors] = {}

    def of(self, questions: Sequence[str]) -> Vectors:
        self._known |= {question: self._embed(question) for question in set(questions) - self._known.keys()}
        return np.stack([self._known[question] for question in questions])


class Asked(Record):
    """One question, in all its wordings."""

    question: str
    other_wordings: tuple[str, ...]
    times: int
    askers: int
    variants: dict[str, int]
    refusals: dict[str, int]
    #: Of the latest time.
    run_id: str
    last_asked: datetime


def unanswered(rows: Sequence[RunRow], meanings: Meanings, top: int) -> list[Asked]:
    """A refusal is left out once the same words have been answered for the same variant and roles: that gap is shut."""
    answered = {_key(row): row.at for row in rows if row.outcome and not row.outcome.refusal}
    refused = [row for row in rows if row.question and row.outcome and row.outcome.refusal in _GAPS]
    return most_asked([row for row in refused if row.at > answered.get(_key(row), 0)], meanings, top)


def most_asked(rows: Sequence[RunRow], meanings: Meanings, top: int, *, same: float = SAME) -> list[Asked]:
    """The commonest wording leads a group, and takes in every wording near it."""
    wordings = [wording for wording, _ in Counter(row.question for row in rows).most_common(MAX_WORDINGS)]
    if not wordings:
        return []
    vectors, leaders = meanings.of(wordings), np.full(len(wordings), -1)
    for n, vector in enumerate(vectors):
        if leaders[n] < 0:
            leaders[(leaders < 0) & (vectors @ vector >= same)] = leaders[n] = n
    leader_of = dict(zip(wordings, leaders, strict=True))
    groups: dict[int, list[RunRow]] = {}
    for row in rows:
        if row.question in leader_of:
            groups.setdefault(leader_of[row.question], []).append(row)
    return sorted(map(_asked, groups.values()), key=lambda asked: (-asked.times, -asked.askers))[:top]


def _key(row: RunRow) -> object:
    return row.question.casefold().rstrip("?？ "), row.variant, row.asker.tenant, row.asker.roles


def _asked(rows: Sequence[RunRow]) -> Asked:
    question, *others = (wording for wording, _ in Counter(row.question for row in rows).most_common(4))
    return Asked(
        question=question,
        other_wordings=tuple(others),
        times=len(rows),
        askers=len({(row.asker.tenant, row.asker.id) for row in rows}),
        variants=Counter(row.variant for row in rows),
        refusals=Counter(row.outcome.refusal for row in rows if row.outcome and row.outcome.refusal),
        run_id=rows[-1].run_id,
        last_asked=datetime.fromtimestamp(int(rows[-1].at), UTC),
    )
