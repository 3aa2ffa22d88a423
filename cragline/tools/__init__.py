"""The tool contract, typed errors and the built-in tools."""

from typing import TYPE_CHECKING

from cragline.core.errors import (
    Forbidden,
    InvalidArguments,
    NotFound,
    OutcomeUnknown,
    RateLimited,
    ToolError,
    Unavailable,
)
from cragline.core.exports import lazily
from cragline.tools.contract import Tool
from cragline.tools.declare import tool
from cragline.tools.rules import Approval, Reconciled, ToolContext

if TYPE_CHECKING:
    from cragline.tools.documents import lookup_tool, search_tool
    from cragline.tools.http import http_tool
    from cragline.tools.mcp import mcp_tools
    from cragline.tools.sql import sql_tool
    from cragline.tools.web import web_search_tool

_BUILT_IN = {
    "http_tool": "http",
    "lookup_tool": "documents",
    "mcp_tools": "mcp",
    "search_tool": "documents",
    "sql_tool": "sql",
    "web_search_tool": "web",
}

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
    "http_tool",
    "lookup_tool",
    "mcp_tools",
    "search_tool",
    "sql_tool",
    "tool",
    "web_search_tool",
]
__getattr__ = lazily(__name__, _BUILT_IN)
