"""What runs the graph: a parent graph, LangGraph's server, both or neither.

On the server, the context, the config and a resume's value all come from the client, so none may say who is asking.
"""

from collections.abc import Mapping
from typing import Any

from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.runtime import get_runtime
from langgraph_sdk import get_client
from langgraph_sdk.client import LangGraphClient
from pydantic import ValidationError

from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import first_fault

_USER_ID = "langgraph_auth_user_id"
#: The most that the server lists at once.
_MOST_RUNS = 1000


def context(name: str) -> Any:
    """Return a field of the call's context. A parent graph hands down its own, which may be any object."""
    given = get_runtime().context
    return given.get(name) if isinstance(given, Mapping) else getattr(given, name, None)


def configured(name: str) -> Any:
    """Return a value of the call's `configurable`."""
    return get_config().get("configurable", {}).get(name)


def has_parent() -> bool:
    """Return whether the graph runs inside a node of another."""
    return "|" in (configured("checkpoint_ns") or "")


def is_server() -> bool:
    """Return whether LangGraph's server began this call. It sets both ids, whatever the client sends."""
    server = get_runtime().server_info
    return bool(server and server.assistant_id and server.graph_id)


def keeps_checkpoints() -> bool:
    """Return whether the server runs this graph by itself on a thread, so that a later call may begin at any node."""
    return is_server() and not has_parent() and configured(CONFIG_KEY_CHECKPOINTER) is not None


def can_interrupt() -> bool:
    """Return whether a later call could resume this one."""
    return keeps_checkpoints() or (has_parent() and configured("thread_id") is not None)


def caller(named: Principal | Mapping[str, Any] | None) -> Principal | None:
    """Return who makes this call: the principal `named` with it, or on the server the authenticated user."""
    try:
        claimed = Principal.model_validate(named) if named else None
        user = _authenticated() if is_server() else claimed
    except ValidationError as error:
        raise UsageError(f"The principal cannot have {first_fault(error)}.") from error
    if claimed not in (None, user):
        raise UsageError(
            "On LangGraph's server a client cannot name its principal; leave it out, and return the user's "
            "`identity`, `tenant` and `roles` from the server's authentication."
        )
    return user


async def sent_resume() -> Any:
    """Return the `resume` of the request that the server is running, or None.

    `interrupt()` also gives back what an earlier request sent and had refused, which would then pass for this user's.
    """
    return ((await _request()).get("command") or {}).get("resume")


async def check_is_own_question() -> None:
    """Raise `UsageError` if the server would answer another user's question with the caller's rights.

    An asker can change a paused thread's last message, and an approver who resumed the thread would then be asking it.
    """
    if not is_server() or not (user := configured(_USER_ID)) or (await _request()).get("input") is not None:
        return
    async with _client() as server:
        runs: list[Any] = await server.runs.list(str(configured("thread_id")), limit=_MOST_RUNS)
    with_input = (run["kwargs"] for run in runs if run["kwargs"].get("input") is not None)
    if {request["config"]["configurable"].get(_USER_ID) for request in with_input} != {user}:
        raise UsageError(
            "This thread's last message waits for no decision, and another user may have written it; "
            "to ask a question, send it as the run's `input`."
        )


async def _request() -> Mapping[str, Any]:
    async with _client() as server:
        run: Mapping[str, Any] = await server.runs.get(str(configured("thread_id")), str(configured("run_id")))
    return dict(run["kwargs"])


def _client() -> LangGraphClient:
    """With no URL, it calls the server that this process is."""
    return get_client(url=None, api_key=None)


def _authenticated() -> Principal:
    """A server with no authentication has one anonymous user."""
    server = get_runtime().server_info
    if server is None or server.user is None or not server.user.identity:
        return Principal()
    rights = {name: value for name in ("tenant", "roles") if (value := getattr(server.user, name, None)) is not None}
    return Principal(id=server.user.identity, **rights)
