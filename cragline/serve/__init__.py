"""The HTTP face: `router` for an application of your own, and `application` for a whole backend."""

from importlib import import_module
from typing import TYPE_CHECKING

from cragline.core.errors import UsageError
from cragline.policies.serving import Jwt, Serving

if TYPE_CHECKING:
    from cragline.serve.app import application
    from cragline.serve.callers import Caller
    from cragline.serve.routes import router

__all__ = ["Caller", "Jwt", "Serving", "application", "router"]

# Each is imported on first use, so that the MCP face does without FastAPI.
_HOMES = {"Caller": "callers", "application": "app", "router": "routes"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cragline.serve' has no attribute {name!r}")
    try:
        return getattr(import_module(f"cragline.serve.{_HOMES[name]}"), name)
    except ModuleNotFoundError as error:
        raise UsageError(f"Serving needs {error.name}; install cragline's `serve` extra.") from error
