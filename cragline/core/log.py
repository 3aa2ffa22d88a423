"""Structured logs that follow the application's configuration, and set none."""

import logging
from typing import Any

import structlog

#: For a replay, whose warnings would pass for those of the run itself.
SILENT = structlog.wrap_logger(structlog.ReturnLogger(), [], structlog.make_filtering_bound_logger(logging.CRITICAL))


def logger(**context: object) -> Any:
    """Return a logger bound to `context`: structlog's if the application has configured that, or else `logging`'s."""
    if structlog.is_configured():
        return structlog.get_logger("cragline", **context)
    # Left to itself structlog prints everything to standard output, so the events go to `logging` instead.
    return structlog.wrap_logger(
        logging.getLogger("cragline"),
        processors=[
            structlog.stdlib.filter_by_level,
            structlog.processors.format_exc_info,
            structlog.processors.LogfmtRenderer(key_order=["event", *context]),
        ],
        wrapper_class=structlog.stdlib.BoundLogger,
        **context,  # type: ignore[arg-type]
    )
