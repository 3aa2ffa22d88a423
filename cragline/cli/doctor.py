"""cragline doctor: try the store and the local models, a chat model or a Qdrant server, and say what does not work."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from cragline.cli import options
from cragline.cli.output import out, plain, print_json

if TYPE_CHECKING:
    from cragline.core.findings import Finding
    from cragline.models.local import Models

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}
_FACT, _OTHER = "The office opens at nine.", "Ropes are made of nylon."
_QUESTION = "When does the office open?"


def command(
    model: Annotated[str | None, Option(help="Try this chat model, in seven short calls.", metavar="SPEC")] = None,
    base_url: Annotated[str | None, Option(help="The model's server.", metavar="URL")] = None,
    window: Annotated[int | None, Option(help="The model's context window, in tokens.", min=1)] = None,
    max_seconds: Annotated[int, Option(help="The longest wait for each call.", min=1)] = 120,
    qdrant: Annotated[
        str | None, Option(help="Run the contract suite on this server, in scratch collections.", metavar="URL")
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    as_json: options.Json = False,
    judge: Annotated[
        str | None, Option(help="Try this chat model only as a judge, in three calls.", metavar="SPEC")
    ] = None,
) -> None:
    """Check the store, its index and the local models; or a chat model, or a Qdrant server. Exits 1 on a failure."""
    from cragline.core.errors import UsageError

    if not (model or judge) and (base_url or window):
        raise UsageError("--base-url and --window describe a chat model; name one with --model.")
    if (model or judge) and qdrant is not None:
        raise UsageError(f"--{'model' if model else 'judge'} and --qdrant are two examinations; run one at a time.")
    if qdrant is not None:
        from cragline.testing.contract import examine

        return show(examine(qdrant), as_json=as_json)
    if model is None and judge is None:
        return show(_installation(store), as_json=as_json)
    return show(_chat(model, judge, base_url, window, max_seconds), as_json=as_json)


def show(coming: Iterable["Finding"], *, as_json: bool) -> None:
    """Print each as it comes, and exit 1 at the end if one failed."""
    findings = []
    for finding in coming:
        findings.append(finding)
        if not as_json:
            out.print(f"{finding.status:<8}", style=_STYLES[finding.status], end="")
            out.print(f"{finding.check:<19}{plain(finding.detail)}")
    if as_json:
        print_json({"findings": [finding.model_dump() for finding in findings]})
    if any(finding.status == "failed" for finding in findings):
        raise Exit(1)


def _chat(
    spec: str | None, judge: str | None, base_url: str | None, window: int | None, seconds: int
) -> Iterator["Finding"]:
    """`base_url` and `window` describe the writer, or the judge when it is tried alone."""
    from cragline.core.loop import iterate_sync
    from cragline.models.chat import ChatModel
    from cragline.models.chat.checkup import checkup
    from cragline.testing.judge_trial import examine

    model = ChatModel(spec or judge or "", base_url=base_url, window=window)
    judging = ChatModel(judge) if spec and judge else model
    for finding in iterate_sync(checkup(model, seconds=seconds)) if spec else ():
        yield finding
        if (finding.check, finding.status) == ("reply", "failed") and judging is model:
            return
    # A writer that cannot judge is still of use, and a judge is not.
    yield examine(judging, seconds=seconds, unfit="failed" if judge else "warning")


def _installation(store: str) -> Iterator["Finding"]:
    from cragline.models.local import Models

    yield from local_models(Models())
    yield from _store(store)


def local_models(models: "Models") -> Iterator["Finding"]:
    """Each is loaded, downloaded if need be, and must rate a text that fits above one that does not."""
    texts = [_FACT, _OTHER]
    embedder, reranker, reader, checker = models.embedder, models.reranker, models.reader, models.checker
    yield _model("embedder", embedder.name, lambda: [*embedder.embed_passages(texts) @ embedder.embed_query(_QUESTION)])
    yield _model("reranker", reranker.name, lambda: reranker.score(_QUESTION, texts))
    yield _model("reader", reader.name, lambda: [reading.margin for reading in reader.read(_QUESTION, texts)])
    yield _model("checker", checker.name, lambda: [e.entails for e in checker.entail([(t, _FACT) for t in texts])])
    if (drafts := models.draft_checker) is not checker:
        yield _model("draft checker", drafts.name, lambda: [drafts.entail([(t, _FACT)])[0].entails for t in texts])


def _model(job: str, name: str, rate: Callable[[], list[float]]) -> "Finding":
    from cragline.core.errors import CraglineError
    from cragline.core.findings import Finding

    try:
        fitting, other = rate()
    except CraglineError as error:
        return Finding(check=job, status="failed", detail=str(error))
    if fitting > other:
        return Finding(check=job, status="ok", detail=name)
    return Finding(check=job, status="failed", detail=f"{name} loads, but fails the simplest of examples")


def _store(store: str) -> Iterator["Finding"]:
    from contextlib import closing

    from cragline.core.errors import CraglineError
    from cragline.core.findings import Finding
    from cragline.knowledge import Knowledge

    if store == options.DEFAULT_STORE and not Path(store).exists():
        yield Finding(check="store", status="warning", detail=f"there is none at {store} yet; cragline ingest makes it")
        return
    check = "store"
    try:
        with closing(Knowledge(store, create=False)) as knowledge:
            check = "index"
            yield from (findings := knowledge.check())
            if all(finding.status != "failed" for finding in findings):
                knowledge.search(_QUESTION, k=1)
    except CraglineError as error:
        yield Finding(check=check, status="failed", detail=str(error))
