"""cragline verify"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cragline.cli import options

if TYPE_CHECKING:
    from cragline.checker import Verdict
    from cragline.core.documents import Passage
    from cragline.core.signals import Entailment
    from cragline.models.local import Checker


def command(
    claim: Annotated[str | None, Argument(show_default=False)] = None,
    evidence: Annotated[Path | None, Option(help="The file to check the claim against.")] = None,
    question: Annotated[str, Option(help="What was asked, for a claim that applies a rule to the asker's case.")] = "",
    checker: Annotated[str | None, Option(help="An entailment model: a Hugging Face name, or a folder.")] = None,
    as_json: options.Json = False,
    batch: options.Batch = None,
) -> None:
    """Say whether the evidence supports a claim. Exits 0 whatever the verdict."""
    from cragline.checker import Checking
    from cragline.cli.batch import claims
    from cragline.cli.output import err, print_json
    from cragline.core.documents import Passage
    from cragline.core.errors import UsageError
    from cragline.models.local import Models

    model = Models(checker=checker).draft_checker
    if model.name.partition("@")[0] != Checking().checker:
        err.print(f"The weights and thresholds were fitted for {Checking().checker}, not for this checker.")
    if batch and claim is None and evidence is None:
        for row in claims(batch):
            passage = Passage(id="evidence", doc_id="evidence", text=row.evidence, start=0, end=len(row.evidence))
            print_json({"id": row.id, **_fields(verdict_on(row.claim, [passage], question, model))})
    elif claim and claim.strip() and evidence and not batch:
        verdict = verdict_on(claim, _passages(evidence), question, model)
        print_json(_fields(verdict)) if as_json else _show(verdict)
    else:
        raise UsageError(
            'Give either a claim and its evidence, as in cragline verify "..." --evidence FILE, or --batch FILE.'
        )


def _passages(path: Path) -> list["Passage"]:
    from cragline.core.documents import Passage
    from cragline.core.errors import ReadError
    from cragline.knowledge.chunking import chunk
    from cragline.knowledge.readers import read

    passages = []
    for document in read(path):
        if isinstance(document, ReadError):
            raise document
        chunks = chunk(document, count_tokens=len, window=4000)
        passages += [
            Passage(**dict(c), id=f"{document.id}:{c.start}", doc_id=document.id, title=document.title) for c in chunks
        ]
    return passages


def verdict_on(text: str, evidence: Sequence["Passage"], question: str, checker: "Checker") -> "Verdict":
    from cragline.checker import check_all
    from cragline.core.loop import run_sync

    async def entail(pairs: Sequence[tuple[str, str]]) -> list["Entailment"]:
        return checker.entail(pairs)

    readable = checker.reads(" ".join([text, *(passage.text[:500] for passage in evidence[:3])]))
    return run_sync(check_all(text, evidence=evidence, question=question, entail=entail if readable else None))


def _fields(verdict: "Verdict") -> dict[str, object]:
    return {
        "supported": verdict.label == "supported",
        "support": verdict.support,
        "verdict": verdict.label,
        "why": verdict.why,
        "quotes": [excerpt.quote for excerpt in verdict.excerpts],
    }


def _show(verdict: "Verdict") -> None:
    from cragline.cli.output import out, plain

    out.print(plain(f"{verdict.label} ({verdict.support:.2f})" + (f": {verdict.why}" if verdict.why else "")))
    for excerpt in verdict.excerpts:
        out.print(plain(f"  > {' '.join(excerpt.shown.split())}"))
