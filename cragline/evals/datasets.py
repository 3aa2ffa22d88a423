"""A data set as scenarios: `queries.jsonl` and `qrels/test.tsv`, beside `corpus.jsonl` or a folder `files`."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cragline.core.errors import UsageError
from cragline.core.files import read_text
from cragline.core.record import first_fault
from cragline.evals.files import read_rows
from cragline.evals.scenario import Scenario

QUERIES, CLAIMS = "queries.jsonl", "claims.jsonl"
REFUSALS = ("abstained", "needs_clarification", "escalated")


def is_data_set(folder: Path) -> bool:
    return (folder / QUERIES).is_file()


def corpus(folder: Path) -> list[Path]:
    return [path for path in (folder / "corpus.jsonl", folder / "files") if path.exists()]


def scenarios(folder: Path) -> list[Scenario]:
    judged, made = _qrels(folder / "qrels" / "test.tsv"), list[Scenario]()
    for place, row in read_rows(folder / QUERIES):
        about = row.get("metadata") or {}
        if not isinstance(about, dict):
            raise UsageError(f'{place} has a "metadata" that is not an object; mend it.')
        name = str(row.get("_id", row.get("id", len(made) + 1)))
        given = {"name": name, "ask": row.get("text"), "expect": _expect(about, judged[name])}
        given |= {"history": about.get("history") or (), "origin": about.get("origin")}
        try:
            made.append(Scenario.model_validate(given))
        except ValidationError as error:
            raise UsageError(f'{place} is no question: {first_fault(error)}; check "text" and "metadata".') from error
    return made


def _expect(about: dict[str, Any], relevant: dict[str, int]) -> dict[str, Any]:
    if about.get("answerable") is False:
        return {"status": REFUSALS}
    # Free text cannot be matched, so a long answer is held to the sentences that it was written from, if known.
    answers = about.get("evidence") if about.get("answer_style") == "long" else about.get("answers")
    return {"status": "answered", "answers": answers or (), "relevant": relevant, "sources": about.get("file") or ()}


def _qrels(path: Path) -> dict[str, dict[str, int]]:
    judged: dict[str, dict[str, int]] = defaultdict(dict)
    for number, line in enumerate(read_text(path).splitlines() if path.exists() else (), 1):
        try:
            query, document, grade = line.split("\t")
            if int(grade) > 0:
                judged[query][document] = int(grade)
        except ValueError as error:
            if number > 1 and line.strip():
                raise UsageError(f"Line {number} of {path} is not a query, a document and a grade; mend it.") from error
    return judged
