"""The server's own authentication: an API key or a JWT as the bearer, or none while the store has never had a key."""

import asyncio
import math
import time
from collections.abc import Collection
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from cragline.core.principal import Principal
from cragline.policies.serving import SCOPES, Jwt
from cragline.serve.callers import USER, Caller, passed_on
from cragline.serve.errors import Rejection
from cragline.serve.tokens import Tokens
from cragline.storage.keys import PREFIX, Key, Keys

#: How long a revoked key may still work. In return, turning a flood away waits for no query.
REMEMBER_SECONDS = 2.0

_BEARER = HTTPBearer(auto_error=False, description="An API key from `cragline keys create`, or a JWT.")


class Authentication:
    def __init__(self, keys: Keys, jwt: Jwt | None, anonymous: Principal, front_ends: Collection[str] = ()) -> None:
        self._keys, self._tokens, self._anonymous = keys, Tokens(jwt) if jwt else None, anonymous
        self.is_open = jwt is None and not keys.exist()
        self._remembered = _Remembered(keys)
        self._front_ends = front_ends

    async def caller(
        self, request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
    ) -> Caller:
        caller = await self._bearer(bearer)
        # A token's issuer, and not the operator, chooses the name in it.
        has_key = not self.is_open and bearer is not None and bearer.credentials.startswith(PREFIX)
        if has_key and caller.principal.id in self._front_ends:
            return passed_on(caller, request.headers)
        if USER in request.headers:
            raise Rejection(403, "not_a_front_end", f"Only the key of one of server.front_ends may send {USER}.")
        return caller

    async def _bearer(self, bearer: HTTPAuthorizationCredentials | None) -> Caller:
        if self.is_open and await run_in_threadpool(self._keys.exist):
            self.is_open = False
        if self.is_open:
            return Caller(self._anonymous, SCOPES)
        if bearer is None:
            raise Rejection(401, "unauthenticated", "Send the header `Authorization: Bearer KEY`.")
        if self._tokens and not bearer.credentials.startswith(PREFIX):
            return await self._tokens.caller(bearer.credentials)
        key = await self._remembered.find(bearer.credentials)
        if key is None or not key.works:
            raise Rejection(401, "invalid_key", "This API key is unknown, expired or revoked.")
        return Caller(key.principal, key.scopes)


class _Remembered:
    """The keys that have been used, until any key ends. One look at the store each second vouches for them all."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._found: dict[str, Key] = {}
        self._tally, self._looked_at = (0, 0), -math.inf
        self._looking: asyncio.Task[None] | None = None

    async def find(self, given: str) -> Key | None:
        """Only keys that exist are remembered, so strangers cannot fill the memory."""
        age = time.monotonic() - self._looked_at
        if age >= REMEMBER_SECONDS / 2:
            if self._looking is None or self._looking.done():
                self._looking = asyncio.create_task(self._look())
                self._looking.add_done_callback(lambda task: task.cancelled() or task.exception())
            if age >= REMEMBER_SECONDS:
                await asyncio.shield(self._looking)
        found = self._found  # what is read just before a revocation must not go into the next one
        if given not in found and (key := await run_in_threadpool(self._keys.find, given)):
            found[given] = key
        return found.get(given)

    async def _look(self) -> None:
        now = time.monotonic()
        if (tally := await run_in_threadpool(self._keys.tally)) != self._tally:
            self._found = {}
        self._tally, self._looked_at = tally, now
