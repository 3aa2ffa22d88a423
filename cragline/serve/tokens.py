"""From a JWT to its caller."""

import asyncio
import math
import time
from collections.abc import Mapping
from typing import Any

import jwt
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from fastapi.concurrency import run_in_threadpool

from cragline.core.errors import UsageError
from cragline.core.log import logger
from cragline.core.principal import DEFAULT_TENANT, Principal
from cragline.core.record import storable
from cragline.graph.question import MAX_ID_CHARACTERS
from cragline.policies.serving import SCOPES, Jwt
from cragline.serve.callers import Caller
from cragline.serve.errors import Rejection

#: The kind of key decides, never the token: otherwise a public key could be used as a secret.
_SHARED = ["HS256", "HS384", "HS512"]
_PUBLIC = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
LEEWAY_SECONDS = 30
#: The issuer's keys are fetched again at this age. While that fails they are still believed, up to the second age.
FRESH_SECONDS, STALE_SECONDS = 300, 24 * 3600
#: The least time between two fetches, so that made-up tokens cannot flood the issuer.
PAUSE_SECONDS = 5


class Tokens:
    def __init__(self, settings: Jwt) -> None:
        self._settings = settings
        self._jwks = _PublishedKeys(settings.jwks_url) if settings.jwks_url else None
        self._key: Any = settings.secret and settings.secret.get_secret_value()
        if settings.public_key is not None:
            try:
                self._key = load_pem_public_key(settings.public_key.encode())
            except ValueError as error:
                raise UsageError("jwt.public_key is not a public key in PEM; give the key's text.") from error

    async def caller(self, token: str) -> Caller:
        settings, claims = self._settings, await self._claims(token)
        principal = Principal(
            id=_name(claims, settings.user_claim),
            tenant=_name(claims, settings.tenant_claim) if settings.tenant_claim else DEFAULT_TENANT,
            roles=_names(claims, settings.roles_claim),
        )
        granted = " ".join(_names(claims, settings.scopes_claim)).split()
        return Caller(principal, [one for one in SCOPES if one in settings.scopes or f"cragline:{one}" in granted])

    async def _claims(self, token: str) -> dict[str, Any]:
        key = await self._jwks.signer_of(token) if self._jwks else self._key
        try:
            return jwt.decode(
                token,
                key,
                _SHARED if self._settings.secret else _PUBLIC,
                issuer=self._settings.issuer,
                audience=self._settings.audience,
                leeway=LEEWAY_SECONDS,
                options={"require": ["exp"], "verify_sub": False},
            )
        except (jwt.PyJWTError, TypeError, ValueError) as error:  # the last two when `alg` is for another kind of key
            raise _invalid(str(error)) from error


class _PublishedKeys:
    """An issuer's JWKS. PyJWT's own cache forgets the keys when it cannot renew them."""

    def __init__(self, url: str) -> None:
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=5)
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched_at = self._tried_at = -math.inf
        self._is_down = False
        self._fetching: asyncio.Task[None] | None = None

    async def signer_of(self, token: str) -> jwt.PyJWK:
        try:
            key_id = jwt.get_unverified_header(token).get("kid")
        except jwt.PyJWTError as error:
            raise _invalid(str(error)) from error
        if self._key(key_id, FRESH_SECONDS) is None:
            if self._fetching is None and time.monotonic() - self._tried_at >= PAUSE_SECONDS:
                self._fetching = asyncio.create_task(self._fetch())
            # Once the issuer is known to be down, nobody whose key is known waits for it.
            if self._fetching and not (self._is_down and self._key(key_id, STALE_SECONDS)):
                await asyncio.shield(self._fetching)
        if key := self._key(key_id, STALE_SECONDS):
            return key
        if self._is_down:
            raise Rejection(503, "unavailable", "The issuer's keys cannot be fetched; try again.", retry_after=5)
        raise _invalid("none of the issuer's keys signed it")

    def _key(self, key_id: str | None, oldest: float) -> jwt.PyJWK | None:
        return self._keys.get(key_id) if time.monotonic() - self._fetched_at < oldest else None

    async def _fetch(self) -> None:
        try:
            self._keys = {key.key_id: key for key in await run_in_threadpool(self._client.get_signing_keys)}
            self._fetched_at, self._is_down = time.monotonic(), False
        except (jwt.PyJWTError, ValueError, OSError) as error:
            logger().warning("jwks_unavailable", cause=str(error))
            self._is_down = True
        finally:
            self._tried_at, self._fetching = time.monotonic(), None


def _claim(claims: Mapping[str, Any], path: str) -> Any:
    """A claim's own name may have dots in it, as a URL does."""
    outer, _, inner = path.partition(".")
    if path not in claims and isinstance(claims.get(outer), Mapping):
        return _claim(claims[outer], inner)
    return claims.get(path)


def _name(claims: Mapping[str, Any], path: str) -> str:
    return _checked(_claim(claims, path), path)


def _names(claims: Mapping[str, Any], path: str) -> list[str]:
    """A string is one name, spaces and all: "not admin" must not grant "admin"."""
    found = _claim(claims, path) or []
    return [_checked(one, path, longest=None) for one in (found if isinstance(found, list) else [found])]


def _checked(name: object, path: str, longest: int | None = MAX_ID_CHARACTERS) -> str:
    """Mending a name could make it someone else's."""
    if type(name) not in (str, int) or name == "" or storable(str(name))[:longest] != str(name):
        raise _invalid(f"its claim `{path}` is missing, or is not a name")
    return str(name)


def _invalid(why: str) -> Rejection:
    return Rejection(401, "invalid_token", f"The token is not valid ({why:.200}).")
