"""Who is calling, and which routes they may use."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import Headers

from cragline.core.principal import Principal
from cragline.graph.question import MAX_ID_CHARACTERS
from cragline.policies.serving import Scope
from cragline.serve.errors import Rejection

USER, ROLES = "X-Cragline-User", "X-Cragline-Roles"
OPEN_WEBUI_USER = "X-OpenWebUI-User-Id"


@dataclass(frozen=True)
class Caller:
    """What authentication finds. A bare `Principal` stands for a caller with the scope `ask`."""

    principal: Principal
    scopes: Sequence[Scope] = ("ask",)


def passed_on(front_end: Caller, headers: Headers) -> Caller:
    """Return the person whom a trusted front end names. They have its tenant and scopes, and at most its roles."""
    names = headers.getlist(USER) or headers.getlist(OPEN_WEBUI_USER)
    if not names:
        return front_end
    name = names[0]
    if len(names) > 1 or not (0 < len(name) <= MAX_ID_CHARACTERS and name.isascii() and name.isprintable()):
        raise Rejection(422, "invalid_request", f"Name one user, in 1 to {MAX_ID_CHARACTERS} ASCII characters.")
    roles = set(front_end.principal.roles)
    if ROLES in headers:
        roles &= {role.strip() for role in headers[ROLES].split(",")}
    return Caller(Principal(id=name, tenant=front_end.principal.tenant, roles=sorted(roles)), front_end.scopes)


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
