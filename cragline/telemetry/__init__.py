"""Observers that turn an agent's traces into Prometheus metrics and OpenTelemetry spans."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cragline.core.errors import UsageError

if TYPE_CHECKING:
    from cragline.telemetry.metrics import Metrics
    from cragline.telemetry.spans import Spans, TraceParent, exporting

__all__ = ["Metrics", "Spans", "TraceParent", "exporting"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, since reports share this package's measures and need neither library."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{'metrics' if name == 'Metrics' else 'spans'}"), name)
    except ModuleNotFoundError as error:
        raise UsageError(f"{name} needs {error.name}; install cragline's `telemetry` extra.") from error
