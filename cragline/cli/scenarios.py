"""cragline scenarios"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from cragline.cli import options
from cragline.cli.agent_flags import AgentFlags, with_agent_flags
from cragline.core.errors import UsageError

if TYPE_CHECKING:
    from cragline.evals import Scenario

command = Typer(help="Write a first suite for `cragline eval`.", no_args_is_help=True)

Output = Annotated[Path | None, Option("--output", "-o", help="A new YAML file. By default, standard output.")]
#: Drafting asks the agent nothing, so its other flags would have no effect.
_FOR_DRAFTING = "docs store tenant roles user model base_url price window max_tokens max_cost_usd".split()


@command.command("from-traces")
def from_traces(
    paths: Annotated[list[Path], Argument(help="Runs' ids, traces, or folders of traces.", metavar="RUN...")],
    output: Output = None,
    wrong: Annotated[bool, Option("--wrong", help="These runs went wrong: fail until they go otherwise.")] = False,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
) -> None:
    """Turn runs into scenarios."""
    from cragline.cli.trace import find_trace
    from cragline.evals.drafting import from_trace
    from cragline.runtime.trace import trace_files

    _check_new(output)
    traces = (find_trace(str(given), store, tenant) for given in trace_files(paths))
    made = {one.name: one for one in (from_trace(trace, wrong=wrong) for trace in traces)}
    expects = "that its run's mistake does not come again" if wrong else "what its run did"
    _write([*made.values()], output, f"Each scenario expects {expects}. Add the facts that a right answer states.")


@command.command()
@partial(with_agent_flags, only=_FOR_DRAFTING)
def draft(
    flags: AgentFlags,
    output: Output = None,
    count: Annotated[int, Option("--count", "-n", min=1, help="How many questions.")] = 20,
) -> None:
    """Have a chat model write questions on the documents. They are marked as model-written."""
    from cragline.agent import Internals
    from cragline.cli.output import err
    from cragline.evals.drafting import questions
    from cragline.evals.sandbox import SuiteCap

    _check_new(output)
    if not flags.model:
        raise UsageError("Questions are written by a chat model; name one with --model.")
    agent, cap = flags.agent(), SuiteCap(flags.max_tokens, flags.max_cost_usd)
    assert agent.knowledge
    model = Internals(agent).world.chat["model"]
    if not (made := questions(agent.knowledge, model, flags.principal, count, cap)):
        raise UsageError(
            f"{flags.model} wrote no question that a passage answers; check --tenant and --roles, or try another model."
        )
    if len(made) < count:
        err.print(f"Only {len(made)} of {count} questions could be written{' within the limits' * bool(cap.reached)}.")
    _write(made, output, "Model-written, and checked by nobody. Read them, and add questions that should be refused.")


def _check_new(output: Path | None) -> None:
    if output and output.exists():
        raise UsageError(f"{output} exists, and may hold your edits; name a new file.")


def _write(scenarios: "list[Scenario]", output: Path | None, comment: str) -> None:
    from cragline.evals.drafting import as_yaml
    from cragline.runtime.trace import write

    text = as_yaml(scenarios, comment)
    write(output, text) if output else print(text, end="")
