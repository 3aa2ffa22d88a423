"""Observers that turn an agent's traces into Prometheus metrics and OpenTelemetry spans."""

from typing import TYPE_CHECKING

from cragline.core.exports import lazily

if TYPE_CHECKING:
    from cragline.telemetry.metrics import Metrics
    from cragline.telemetry.spans import Spans, TraceParent, exporting

_HOMES = {"Metrics": "metrics", "Spans": "spans", "TraceParent": "spans", "exporting": "spans"}

__all__ = ["Metrics", "Spans", "TraceParent", "exporting"]
# Reports share this package's measures, and need neither library.
__getattr__ = lazily(__name__, _HOMES, extra="telemetry")
