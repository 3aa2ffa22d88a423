"""Lazy exports, so that importing a package loads none of the libraries that its caller does not use."""

from collections.abc import Callable, Mapping
from importlib import import_module

from cragline.core.errors import UsageError


def lazily(package: str, homes: Mapping[str, str], *, extra: str | None = None) -> Callable[[str], object]:
    """Return a module `__getattr__` that imports each name on first use.

    `homes` gives the submodule of each name, and `extra` is the extra that installs their libraries.
    """

    def export(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        try:
            return getattr(import_module(f"{package}.{homes[name]}"), name)
        except ModuleNotFoundError as error:
            if extra is None:
                raise
            raise UsageError(f"{package} needs {error.name}; install cragline's `{extra}` extra.") from error

    return export
