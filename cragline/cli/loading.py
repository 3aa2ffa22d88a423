"""Finding the application's own objects from a flag such as `--agent app.bot:agent`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cragline.core.errors import UsageError

if TYPE_CHECKING:
    from cragline.agent import Agent


def load_object(spec: str, *, flag: str) -> Any:
    module, _, name = spec.rpartition(":")
    if not module or not name or module.startswith("."):
        raise UsageError(f"{flag} cannot be {spec}; write module:name, as in app.bot:agent.")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        loaded = import_module(module.removesuffix(".py").replace("/", "."))
    except ImportError as error:
        raise UsageError(f"{flag} {spec} cannot be imported ({error}); run this where Python finds it.") from error
    if not hasattr(loaded, name):
        raise UsageError(f"{module} has no {name}; check the name after the colon in {flag}.")
    return getattr(loaded, name)


def load_agent(spec: str) -> "Agent":
    """An agent, or a function with no arguments that makes one."""
    import inspect

    from cragline.agent import Agent

    found = load_object(spec, flag="--agent")
    if callable(found) and all(
        one.default is not one.empty or one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        for one in inspect.signature(found).parameters.values()
    ):
        found = found()
    if not isinstance(found, Agent):
        raise UsageError(f"{spec} is no Agent; name one, or a function without arguments that returns one.")
    return found
