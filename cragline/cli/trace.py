"""cragline trace"""

import re
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from cragline.cli import options
from cragline.core.errors import UsageError

if TYPE_CHECKING:
    from cragline.runtime.trace import Trace
    from cragline.storage.runs import Runs, StoredRun

command = Typer(help="List, show, export and prune recorded runs.", no_args_is_help=True)

Run = Annotated[str, Argument(help="A run's id or the start of one, or a trace file.", metavar="RUN")]
Output = Annotated[Path | None, Option("--output", "-o", help="The file to write.", show_default=False)]


@command.command("list")
def list_runs(
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    user: Annotated[str | None, Option(help="Only this asker's.")] = None,
    limit: Annotated[int, Option(min=1)] = 20,
    as_json: options.Json = False,
) -> None:
    """The latest runs, newest first."""
    from cragline.cli.output import err, out, plain, print_json

    rows = [_row(run) for run in _runs(store).latest(tenant, user=user, limit=limit)]
    if as_json:
        return print_json({"runs": rows})
    for row in rows:
        when = datetime.fromisoformat(str(row["started_at"]))
        question = " ".join(plain(str(row["question"])).split())
        out.print(f"{row['run_id']}  {when:%Y-%m-%d %H:%M}  {row['status']:<19}  {question:.80}")
    if not rows:
        err.print(plain(f"Tenant {tenant} has no runs."))
    return None


@command.command()
def show(
    run: Run,
    html: Annotated[bool, Option("--html", help="Write one offline page, by default RUN.html.")] = False,
    output: Output = None,
    calls: Annotated[bool, Option("--calls", help="List the free calls too.")] = False,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    as_json: options.Json = False,
) -> None:
    """The path that a run took, and why."""
    from cragline.cli.output import out, plain, print_json
    from cragline.runtime.trace import write
    from cragline.traces.viewer import story

    trace = find_trace(run, store, tenant)
    if html or output:
        from cragline.traces.viewer import page

        path = output or Path(f"{Path(run).stem}.html")
        write(path, page(trace))
        out.print(plain(str(path)))
    elif as_json:
        print_json(story.as_data(trace))
    else:
        out.print(plain(story.as_text(trace, every_call=calls)))


@command.command()
def export(
    run: Run,
    output: Output = None,
    redact: Annotated[list[str] | None, Option(help="Cross out what this matches.", metavar="REGEX")] = None,
    redact_with: Annotated[str | None, Option(help="A function from text to text.", metavar="MODULE:NAME")] = None,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    as_json: options.Json = False,
) -> None:
    """Write a run's trace, for `cragline replay`. Without -o it goes to standard output."""
    import sys

    from cragline.cli.output import err, print_json

    trace = find_trace(run, store, tenant)
    for hook in (*map(_crossing_out, redact or []), *([_hook(redact_with)] if redact_with else [])):
        trace = trace.redacted(hook)
    if output is None:
        sys.stdout.buffer.write(trace.dumps().encode(errors="backslashreplace"))
    else:
        trace.save(output)
    if output and as_json:
        print_json({"run_id": trace.opening.run_id, "file": str(output)})
    if redact or redact_with:
        from cragline.traces.replay import replay

        node = None if (result := replay(trace)).same else result.node
        err.print(f"Redacted, it replays only as far as {node}." if node else "Redacted, it still replays the same.")


@command.command()
def prune(
    older_than: Annotated[str, Option(help="An age, such as 30d or 12h.", metavar="AGE", show_default=False)],
    dry_run: Annotated[bool, Option("--dry-run", help="Count them, and drop nothing.")] = False,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    all_tenants: options.AllTenants = False,
    as_json: options.Json = False,
) -> None:
    """Drop old finished runs. Unfinished ones, those with a write of unknown outcome, and the ledger stay."""
    from cragline.cli.output import out, print_json
    from cragline.storage import retention

    before = time.time() - options.seconds_in(older_than, flag="--older-than")
    whose = options.tenants(tenant, all_tenants)
    count = (retention.prunable if dry_run else retention.prune)(options.database(store), before, whose)
    if as_json:
        print_json({"runs": count, "dry_run": dry_run})
    else:
        out.print(f"{'Would drop' if dry_run else 'Dropped'} {count} run{'s' * (count != 1)}.")


def _row(run: "StoredRun") -> dict[str, object]:
    answer = run.answer or {"status": "unfinished"}
    return {
        "run_id": run.id,
        "started_at": datetime.fromtimestamp(run.opening["started_at"]).astimezone().isoformat(timespec="seconds"),
        "user": run.user_id,
        **{name: run.opening[name] for name in ("question", "thread_id", "request_id")},
        **{name: answer.get(name) for name in ("status", "reason", "usage")},
    }


def find_trace(run: str, store: str, tenant: str) -> "Trace":
    from cragline.runtime.trace import Trace, stored_trace

    if not re.fullmatch(r"[\w-]{1,64}", run) or Path(run).is_file():
        return Trace.load(run)
    runs = _runs(store)
    match runs.starting_with(tenant, run, limit=2):
        case [found]:
            return stored_trace(runs, found.id)
        case []:
            raise UsageError(f"Tenant {tenant} has no run {run}; check --tenant, and see `cragline trace list`.")
        case _:
            raise UsageError(f"More than one run's id starts with {run}; give more of it.")


def _crossing_out(pattern: str) -> Callable[[str], str]:
    """Letter for letter, since offsets into the text must hold for a replay."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise UsageError(f"--redact {pattern} is no regular expression ({error}); mend it.") from error
    return lambda text: compiled.sub(lambda found: re.sub(r"\w", _blank, found[0]), text)


def _blank(letter: re.Match[str]) -> str:
    return "0" if letter[0].isdigit() else "X" if letter[0].isupper() else "x"


def _hook(spec: str) -> Callable[[str], str]:
    from cragline.cli.loading import load_object

    hook: Callable[[str], str] = load_object(spec, flag="--redact-with")
    if not callable(hook):
        raise UsageError(f"{spec} is no function; name one that takes text and returns text.")
    return hook


def _runs(store: str) -> "Runs":
    from cragline.storage.runs import Runs

    return Runs(options.database(store))
