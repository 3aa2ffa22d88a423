"""Every route, and the router that an application mounts."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from cragline.agent import Agent
from cragline.core.answer import Answer
from cragline.policies.serving import Serving
from cragline.serve import asking, completions, documents, runs, uploads
from cragline.serve.callers import as_caller, whoami
from cragline.serve.errors import PROBLEMS
from cragline.serve.intake import guarded
from cragline.serve.service import Service


def giving(media_type: str) -> dict[int | str, Any]:
    """For OpenAPI. A response class of this type would have it say that the errors are of this type too."""
    return {200: {"content": {media_type: {}}}}


def router(agent: Agent, *, authenticate: Callable[..., Any], settings: Serving = Serving()) -> APIRouter:
    """The `/v1` routes. `authenticate` is a FastAPI dependency that gives a `Principal` or a `Caller`, or raises.

    While its application runs, the agent is warm and the runs of dead workers are finished.
    """
    return routes(Service(agent, settings), authenticate)


def authenticated(prefix: str, service: Service, authenticate: Callable[..., Any], **options: Any) -> APIRouter:
    """An empty router, whose routes know their caller and the service."""

    async def identify(request: Request, found: Annotated[Any, Depends(authenticate)]) -> None:
        request.state.cragline_service, request.state.cragline_caller = service, as_caller(found)

    return APIRouter(prefix=prefix, dependencies=[Depends(identify)], route_class=guarded(service), **options)


def routes(service: Service, authenticate: Callable[..., Any]) -> APIRouter:
    v1 = authenticated("/v1", service, authenticate, lifespan=service.lifespan, responses=PROBLEMS)
    or_events = giving("text/event-stream")
    v1.post("/ask", response_model=Answer, responses=or_events)(asking.ask)
    v1.get("/approvals")(asking.list_approvals)
    v1.get("/approvals/{approval_id}")(asking.read_approval)
    v1.get("/decisions")(asking.list_decisions)
    v1.post("/runs/{run_id}/approvals/{approval_id}")(asking.decide)

    v1.get("/me")(whoami)
    v1.get("/conversations")(runs.list_conversations)
    v1.get("/conversations/{thread_id:path}")(runs.read_conversation)
    v1.delete("/conversations/{thread_id:path}", status_code=204)(runs.delete_conversation)
    v1.get("/runs/{run_id}")(runs.read_run)
    v1.post("/runs/{run_id}/feedback", status_code=204)(runs.give_feedback)
    v1.get("/runs/{run_id}/trace")(runs.read_trace)
    v1.get("/runs/{run_id}/trace.jsonl", response_class=Response, responses=giving("application/jsonl"))(
        runs.export_trace
    )
    v1.get("/runs/{run_id}/trace.html", response_class=Response, responses=giving("text/html"))(runs.view_trace)

    v1.get("/documents")(documents.list_documents)
    v1.post("/documents")(documents.add_documents)
    v1.post("/uploads", openapi_extra=uploads.OPENAPI)(uploads.upload_files)
    v1.get("/documents/{doc_id:path}")(documents.read_document)
    v1.delete("/documents/{doc_id:path}", status_code=204)(documents.delete_document)

    v1.get("/models")(completions.list_models)
    v1.get("/models/{model}")(completions.read_model)
    or_failure = or_events | completions.FAILED
    v1.post("/chat/completions", response_model=dict[str, Any], responses=or_failure)(completions.complete_chat)
    return v1
