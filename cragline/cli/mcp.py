"""cragline mcp"""

import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Option

from cragline.cli.agent_flags import AgentFlags, with_agent_flags


@with_agent_flags
def command(
    flags: AgentFlags,
    agent: Annotated[
        str | None, Option(help="Your own agent, in place of one made from these flags.", metavar="MODULE:NAME")
    ] = None,
) -> None:
    """Offer ask and search to another agent, over standard input and output, with the rights that the flags give."""
    from cragline.core.errors import UsageError

    try:
        from cragline.serve.mcp import server
    except ModuleNotFoundError as error:
        raise UsageError(f"{error.name} is not installed; install cragline with its `mcp` extra.") from error
    asker, where = flags.principal, flags.filter
    with redirect_stdout(sys.stderr):  # what a module prints as it loads would pass for a message
        served = flags.agent_or_own(agent)
    server(served, asker, where).run()
