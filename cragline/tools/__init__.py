"""The tool contract, typed errors, the effect ledger and the built-in tools."""

from cragline.core.errors import (
    Forbidden,
    InvalidArguments,
    NotFound,
    OutcomeUnknown,
    RateLimited,
    ToolError,
    Unavailable,
)
from cragline.tools.contract import Tool
from cragline.tools.declare import tool
from cragline.tools.rules import Approval, Reconciled, ToolContext

__all__ = [
    "Approval",
    "Forbidden",
    "InvalidArguments",
    "NotFound",
    "OutcomeUnknown",
    "RateLimited",
    "Reconciled",
    "Tool",
    "ToolContext",
    "ToolError",
    "Unavailable",
    "tool",
]
