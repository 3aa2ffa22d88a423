"""Who calls the server, and whose threads they may use. A signed token stands for your own sign-in.

python auth.py ada customer    # prints a token for a user and their roles, signed with AUTH_SECRET
"""

import os
import sys
import time

import jwt
from langgraph_sdk import Auth

SECRET = os.environ["AUTH_SECRET"]
auth = Auth()


@auth.authenticate
async def authenticate(authorization: str | None):
    """cragline takes its asker from `identity`, `tenant` and `roles`."""
    token = (authorization or "").removeprefix("Bearer ")
    try:
        claims = jwt.decode(token, SECRET, algorithms=["HS256"], options={"require": ["sub", "tenant", "exp"]})
    except jwt.InvalidTokenError as error:
        raise Auth.exceptions.HTTPException(401, "Send a valid token, as `Authorization: Bearer ...`.") from error
    return {"identity": claims["sub"], "tenant": claims["tenant"], "roles": claims.get("roles", [])}


@auth.on
async def nothing_else(ctx, value):
    """The server allows whatever has no handler."""
    return False


@auth.on(resources="assistants", actions=["read", "search"])
async def any_assistant(ctx, value):
    return True


@auth.on.threads
async def own_threads(ctx, value):
    """A thread shows all its answers to whoever opens it. A supervisor may open their tenant's, to decide approvals."""
    own = {"tenant": ctx.user["tenant"], "owner": ctx.user.identity}
    if ctx.action in ("create", "create_run", "update"):
        value.setdefault("metadata", {}).update(own)
    is_supervising = "supervisor" in ctx.user["roles"] and ctx.action in ("read", "search", "create_run")
    return {"tenant": own["tenant"]} if is_supervising else own


if __name__ == "__main__":
    user, *roles = sys.argv[1:]
    print(jwt.encode({"sub": user, "tenant": "default", "roles": roles, "exp": time.time() + 3600}, SECRET))
