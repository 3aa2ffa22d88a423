"""Who is calling, and which routes they may use."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from cragline.core.principal import Principal
from cragline.policies.serving import Scope
from cragline.serve.errors import Rejection


@dataclass(frozen=True)
class Caller:
    """What authentication finds. A bare `Principal` stands for a caller with the scope `ask`."""

    principal: Principal
    scopes: Sequence[Scope] = ("ask",)


def with_scope(caller: Caller, scope: Scope) -> Principal:
    if scope not in caller.scopes:
        raise Rejection(403, "missing_scope", f"This needs the scope `{scope}`, which you were not granted.")
    return caller.principal


def as_caller(found: object) -> Caller:
    """Whatever else a dependency gives, None above all, must not pass for the anonymous principal."""
    if found is None:
        raise Rejection(401, "unauthenticated", "Sign in first.")
    if not isinstance(found, Caller | Principal):
        raise TypeError(f"`authenticate` gave a {type(found).__name__}; return a Principal or a Caller.")
    return found if isinstance(found, Caller) else Caller(found)


async def whoami(request: Request) -> Caller:
    """The principal and the scopes that the request's credentials stand for."""
    caller: Caller = request.state.cragline_caller
    return caller


def _holding(scope: Scope) -> Callable[[Request], Awaitable[Principal]]:
    async def principal(request: Request) -> Principal:
        return with_scope(await whoami(request), scope)

    return principal


Asker = Annotated[Principal, Depends(_holding("ask"))]
Librarian = Annotated[Principal, Depends(_holding("documents"))]
Inspector = Annotated[Principal, Depends(_holding("traces"))]
