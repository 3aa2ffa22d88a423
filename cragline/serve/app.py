"""The whole backend: the router behind our own authentication, with probes, metrics and the chat page."""

from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from starlette.exceptions import HTTPException

from cragline.agent import Agent
from cragline.core.errors import UsageError
from cragline.core.log import logger
from cragline.core.principal import Principal
from cragline.policies.serving import Serving
from cragline.runtime.entries import release
from cragline.serve import page
from cragline.serve.authentication import Authentication
from cragline.serve.callers import Caller, with_scope
from cragline.serve.errors import BUG, PROBLEMS, Rejection, rejection_for
from cragline.serve.intake import guarded
from cragline.serve.loopback import LoopbackOnly, is_loopback
from cragline.serve.routes import giving, routes
from cragline.serve.service import Service
from cragline.storage.keys import Keys
from cragline.telemetry import Metrics, TraceParent


def application(agent: Agent, settings: Serving = Serving(), *, anonymous: Principal = Principal()) -> FastAPI:
    """With no key in the store and no `jwt`, it serves only its own machine, where everyone is `anonymous`."""
    metrics = Metrics(agent.knowledge)
    service = Service(agent, settings, metrics.shed)
    authentication = Authentication(Keys(service.database), settings.jwt, anonymous, settings.front_ends)
    # FastAPI's pages of documentation would run a CDN's script where the chat page keeps its key.
    app = FastAPI(title="cragline", version=release(), docs_url=None, redoc_url=None)
    app.include_router(routes(service, authentication.caller))
    app.include_router(_operating(service, authentication, metrics))
    app.include_router(page.routes(service, authentication.caller))
    app.add_exception_handler(HTTPException, _problem)
    app.add_exception_handler(Exception, _problem)
    app.add_middleware(TraceParent)
    _fence(app, settings, authentication.is_open)
    agent.observers.append(metrics)
    logger().info("serving", store=service.database.name, callers="loopback" if authentication.is_open else "bearers")
    return app


def _fence(app: FastAPI, settings: Serving, is_open: bool) -> None:
    if is_open and (settings.origins or not is_loopback(settings.host)):
        wish = "Serving other origins" if settings.origins else f"Listening on {settings.host or 'every address'}"
        raise UsageError(f"{wish} needs authentication; run `cragline keys create USER`, or set server.jwt.")
    if is_open:
        app.add_middleware(LoopbackOnly)
    elif settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
        )


def _operating(service: Service, authentication: Authentication, metrics: Metrics) -> APIRouter:
    router = APIRouter(route_class=guarded(service), responses=PROBLEMS)

    @router.get("/healthz")
    async def alive() -> dict[str, str]:
        """The process answers. It depends on nothing else, so an outage of the database restarts no worker."""
        return {"status": "ok"}

    @router.get("/readyz")
    def ready() -> dict[str, str]:
        """The models and the index are loaded, and the database answers."""
        if not service.database.is_up():
            raise Rejection(503, "unavailable", "The database does not answer.", retry_after=2)
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response, responses=giving("text/plain"))
    def measure(caller: Annotated[Caller, Depends(authentication.caller)]) -> Response:
        """This worker's metrics, over all tenants, for Prometheus."""
        with_scope(caller, "metrics")
        body, content_type = metrics.exposition()
        return Response(body, media_type=content_type)

    return router


async def _problem(_: Request, error: Exception) -> Response:
    return (rejection_for(error) or BUG).response()
