"""cragline chat"""

import sys
import uuid
from contextlib import suppress
from typing import Annotated

from typer import Option

from cragline.cli.agent_flags import AgentFlags, with_agent_flags

HELP = "Ask about your documents. /new starts over, /quit or Ctrl-D leaves, and Ctrl-C stops an answer."


@with_agent_flags
def command(
    flags: AgentFlags,
    thread: Annotated[str | None, Option(help="Carry on the conversation of this name.")] = None,
) -> None:
    """Talk with your documents, with follow-up questions."""
    from cragline.cli.answers import print_as_it_comes
    from cragline.cli.output import err, out
    from cragline.core.errors import UsageError

    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401 (importing it gives `input` line editing and recall)
    asker, where, agent = flags.principal, flags.filter, flags.agent()
    thread = thread or uuid.uuid4().hex
    err.print(HELP, style="dim")
    while (line := _next_line()) not in ("/quit", "/exit"):
        try:
            if line == "/new":
                thread = uuid.uuid4().hex
                err.print("A new conversation.", style="dim")
            elif line.startswith("/") and line[1:].isalpha():
                err.print(HELP, style="dim")
            elif line:
                print_as_it_comes(agent.stream(line, principal=asker, thread_id=thread, where=where))
        except KeyboardInterrupt:
            out.print(" (stopped)", style="dim")
        except UsageError as error:
            err.print(str(error), style="yellow")


def _next_line() -> str:
    try:
        return input("\n› ").strip()
    except (EOFError, KeyboardInterrupt):
        return "/quit"
