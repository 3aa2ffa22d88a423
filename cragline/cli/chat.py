"""cragline chat"""

import sys
import uuid
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cragline.cli.agent_flags import AgentFlags, with_agent_flags

if TYPE_CHECKING:
    from cragline.core.answer import Pending

HELP = (
    "Ask about your documents. /new starts over, /quit or Ctrl-D leaves, and Ctrl-C stops an answer. "
    "/waiting lists approvals."
)


@with_agent_flags
def command(
    flags: AgentFlags,
    thread: Annotated[str | None, Option(help="Carry on the conversation of this name.")] = None,
    own: Annotated[str | None, Option("--agent", help="Your own agent, with its tools.", metavar="MODULE:NAME")] = None,
) -> None:
    """Talk with your documents, with follow-up questions."""
    from cragline.cli import approvals
    from cragline.cli.answers import print_as_it_comes
    from cragline.cli.output import err, out
    from cragline.core.errors import UsageError

    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401 (importing it gives `input` line editing and recall)
    asker, where, agent = flags.principal, flags.filter, flags.agent_or_own(own)
    thread = thread or uuid.uuid4().hex
    shown: list[Pending] = []
    err.print(HELP, style="dim")
    while (line := _next_line()) not in ("/quit", "/exit"):
        try:
            if line == "/new":
                thread = uuid.uuid4().hex
                err.print("A new conversation.", style="dim")
            elif line.partition(" ")[0] in approvals.COMMANDS:
                shown = approvals.in_chat(agent, asker, line, shown)
            elif line.startswith("/") and line[1:].isalpha():
                err.print(HELP, style="dim")
            elif line:
                events = agent.stream(line, principal=asker, thread_id=thread, where=where)
                answer = print_as_it_comes(events, agent.settings)
                shown = approvals.show(agent, asker, [answer.pending]) if answer.pending else shown
        except KeyboardInterrupt:
            out.print(" (stopped)", style="dim")
        except UsageError as error:
            err.print(str(error), style="yellow")


def _next_line() -> str:
    try:
        return input("\n› ").strip()
    except (EOFError, KeyboardInterrupt):
        return "/quit"
