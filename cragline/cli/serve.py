"""cragline serve"""

import gc
import logging
import signal
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cragline.cli.agent_flags import AgentFlags, with_agent_flags
from cragline.core.errors import UsageError

if TYPE_CHECKING:
    from cragline.agent import Agent

#: Longer than the minute for which load balancers keep a connection, so that they never write to one that is closing.
KEEP_ALIVE_SECONDS = 75


@with_agent_flags
def command(
    flags: AgentFlags,
    host: Annotated[str | None, Option(help="127.0.0.1 by default. Any other needs a key or server.jwt.")] = None,
    port: Annotated[int | None, Option(help="8000 by default.", min=0, max=65535)] = None,
    own: Annotated[str | None, Option("--agent", help="Your own agent.", metavar="MODULE:NAME")] = None,
) -> None:
    """Serve the HTTP API and a chat page. Without authentication, every caller is --user of --tenant."""
    from cragline.serve import application
    from cragline.telemetry import exporting

    if flags.where:
        raise UsageError("--where cannot be served; send `where` with each question.")
    _log_to_stderr()
    given = {name: value for name, value in (("host", host), ("port", port)) if value is not None}
    settings = flags.config().server.replace(**given)
    agent = _caching(flags.agent_or_own(own, create=True))
    app = application(agent, settings, anonymous=flags.principal)
    agent.warm()  # here, a model that cannot be had is one sentence and not uvicorn's traceback

    import uvicorn

    from cragline.serve.connections import impatient

    # A collection holds up every request, so keep each short: leave the libraries out, and let little pile up.
    gc.collect()
    gc.freeze()
    gc.set_threshold(2000)
    sys.setswitchinterval(0.001)  # the event loop waits this long for each busy thread, after every system call
    # Once it has drained, uvicorn raises the signal again, which would end the process before the spans are sent.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with exporting(agent):
        uvicorn.run(
            app,
            host=settings.host,
            port=settings.port,
            workers=1,
            http=impatient(settings.client_seconds),
            log_config=None,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=settings.drain_seconds,
        )


def _caching(agent: "Agent") -> "Agent":
    """A server caches answers, unless it was told not to."""
    cache = agent.settings.cache
    if "enabled" in cache.model_fields_set:
        return agent
    return agent.with_settings(agent.settings.replace(cache=cache.replace(enabled=True)))


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for name in ("cragline", "uvicorn"):
        logging.getLogger(name).setLevel(logging.INFO)
