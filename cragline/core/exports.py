"""A public module's names, each imported on first use, so that nobody waits for a library that they do not need."""

from collections.abc import Callable, Mapping
from importlib import import_module

from cragline.core.errors import UsageError


def lazily(package: str, homes: Mapping[str, str], *, extra: str | None = None) -> Callable[[str], object]:
    """A module's `__getattr__`. `homes` names the submodule of each name, and `extra` what installs their libraries."""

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
