"""The HTTP face: `router` for an application of your own, and `application` for a whole backend."""

from typing import TYPE_CHECKING

from cragline.core.exports import lazily
from cragline.policies.serving import Serving

if TYPE_CHECKING:
    from cragline.serve.app import application
    from cragline.serve.callers import Caller
    from cragline.serve.routes import router

__all__ = ["Caller", "Serving", "application", "router"]

# The MCP face, which is in this package too, does without FastAPI.
__getattr__ = lazily(__name__, {"Caller": "callers", "application": "app", "router": "routes"}, extra="serve")
