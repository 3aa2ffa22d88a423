"""cragline replay"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from cragline.cli import options
from cragline.cli.agent_flags import parse_price
from cragline.cli.loading import load_agent, load_object
from cragline.core.errors import TraceError, UsageError

if TYPE_CHECKING:
    from cragline.runtime.trace import Trace
    from cragline.traces.replay import Changes, Replay

_OUTCOMES = {
    "same": "same",
    "same_answer": "same answer",
    "changed": "changed",
    "stopped": "stopped",
    "unreadable": "unreadable",
}


def _what_if(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="What if", show_default=False, **more)


def command(
    paths: Annotated[list[Path], Argument(help="Traces, or folders of them.", metavar="FILE...")],
    set_: Annotated[
        list[str] | None, _what_if("A setting: grading.confident=0.7", "--set", metavar="NAME=VALUE")
    ] = None,
    model: Annotated[str | None, _what_if("Another chat model.", metavar="SPEC")] = None,
    base_url: Annotated[str | None, _what_if("That model's server.", metavar="URL")] = None,
    price: Annotated[str | None, _what_if("Its US dollars for a million tokens.", metavar="INPUT,OUTPUT")] = None,
    agent: Annotated[str | None, _what_if("Your agent, for its settings and parts.", metavar="MODULE:NAME")] = None,
    extensions: Annotated[
        str | None, Option(help="The runs' whole list of extensions, if any was your own.", metavar="MODULE:NAME")
    ] = None,
    store: Annotated[str | None, _what_if("The store for live searches.")] = None,
    live: Annotated[bool, _what_if("Make the reads that a trace does not hold. Never a write.", "--live")] = False,
    answers_only: Annotated[
        bool, Option("--answers-only", help="Pass a run whose answer is the same, whatever else differs.")
    ] = False,
    update: Annotated[
        bool, Option("--update", help="Accept the changes: write each run, as it went this time, over its trace.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Run traces again, offline. Exits 0 when every run ends the same, and 1 when one diverges.

    A trace from another release passes when its answer is the same.
    """
    from cragline.cli.output import err, plain
    from cragline.runtime.trace import Trace, trace_files
    from cragline.traces.replay import accept, replay

    files, outcomes = trace_files(paths), Counter[str]()
    failed = 0
    changes: Changes = {"changes": _pairs(set_ or []), "model": _model(model, base_url, price, live), "live": live}
    changes |= _parts(agent, store, extensions)
    for file in files:
        try:
            trace = Trace.load(file)
            result = replay(trace, **changes)
        except TraceError as error:  # the rest of a folder is still worth knowing
            err.print(plain(f"cragline: {error}"))
            outcomes["unreadable"] += 1
            continue
        outcomes[result.outcome] += 1
        updated = update and accept(result, file)
        (_print_json if as_json else _print)(file, trace, result, updated)
        failed += not (result.same or updated or (answers_only and result.outcome == "same_answer"))
    if len(files) > 1:
        counts = "; ".join(f"{outcomes[name]} {words}" for name, words in _OUTCOMES.items() if outcomes[name])
        err.print(f"\n{len(files)} runs: {counts}.")
    raise Exit(2 if outcomes["unreadable"] else int(failed > 0))


def _print(file: Path, trace: "Trace", result: "Replay", updated: bool) -> None:
    from cragline.cli.output import out, plain

    said = _OUTCOMES[result.outcome]
    if result.same and not trace.answer:
        said = "same, as far as it went"
    elif result.answer and trace.answer and result.answer.status != trace.answer.status:
        said += f", from {trace.answer.status} to {result.answer.status}"
    if result.live_calls:
        said += f" (live calls: {result.live_calls})"
    if result.release:
        said += f" (from cragline {result.release})"
    if updated:
        said += "; recorded again"
    out.print(plain(f"{file}: {said}"), style=None if result.same else "bold")
    for line in plain(result.difference or "").splitlines():
        out.print(f"  {line}", style={"  - ": "red", "  + ": "green"}.get(line[:4]))


def _print_json(file: Path, trace: "Trace", result: "Replay", updated: bool) -> None:
    from cragline.cli.output import print_json

    answer = result.answer and result.answer.model_dump(mode="json")
    fields = {
        name: getattr(result, name) for name in ("same", "outcome", "difference", "node", "live_calls", "release")
    }
    print_json({"file": str(file), "run_id": trace.opening.run_id, **fields, "answer": answer, "updated": updated})


def _pairs(given: list[str]) -> dict[str, object]:
    if bare := next((one for one in given if "=" not in one), None):
        raise UsageError(f"--set cannot be {bare}; write NAME=VALUE, as in grading.confident=0.7.")
    return {name.strip(): value for name, _, value in (one.partition("=") for one in given)}


def _model(spec: str | None, base_url: str | None, price: str | None, live: bool) -> Any:
    if spec is None and (base_url or price):
        raise UsageError("--base-url and --price describe a chat model; name one with --model.")
    if spec is None or not live:
        return spec
    from cragline.models.chat import ChatModel

    return ChatModel(spec, base_url=base_url, price=parse_price(price))


def _parts(agent: str | None, store: str | None, extensions: str | None) -> "Changes":
    parts: Changes = {}
    if extensions:
        found = load_object(extensions, flag="--extensions")
        parts["extensions"] = found if isinstance(found, list | tuple) else [found]
    if agent:
        parts["agent"] = load_agent(agent)
    if store:
        from cragline.knowledge import Knowledge

        parts["knowledge"] = Knowledge(store, create=False)
    return parts
