"""The server's settings: who may call it, and how much they may send."""

from typing import Literal, Self, get_args

from pydantic import ConfigDict, Field, SecretStr, model_validator

from cragline.core.record import Chosen, Record
from cragline.policies.limits import Limits

#: `ask` also covers the caller's own conversations, approvals, sources and feedback.
Scope = Literal["ask", "documents", "traces", "metrics"]
SCOPES: tuple[Scope, ...] = get_args(Scope)

MEGABYTE = 1 << 20


class Jwt(Record):
    """Whose tokens are believed, and which of their claims say who is calling. A dot reaches into a claim."""

    model_config = ConfigDict(hide_input_in_errors=True)

    issuer: str = Field(min_length=1)
    audience: str = Field(min_length=1)
    secret: SecretStr | None = Field(default=None, min_length=32)
    #: In PEM.
    public_key: str | None = None
    jwks_url: str | None = Field(default=None, pattern="^https?://")
    user_claim: str = "sub"
    #: When named, a token without it is refused. Otherwise everyone is in the default tenant.
    tenant_claim: str | None = None
    roles_claim: str = "roles"
    #: Grants scopes as `cragline:documents`, since an issuer's `documents` may mean another service's.
    scopes_claim: str = "scope"
    #: What every valid token is granted.
    scopes: tuple[Scope, ...] = ("ask",)

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if sum(key is not None for key in (self.secret, self.public_key, self.jwks_url)) != 1:
            raise ValueError("give exactly one of secret, public_key and jwks_url")
        return self


class Serving(Chosen):
    """The server's settings: its address, who may call it, and how much they may send."""

    model_config = ConfigDict(hide_input_in_errors=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    jwt: Jwt | None = None
    #: Other sites whose pages may call the server, such as `https://help.example.com`. It needs authentication.
    origins: tuple[str, ...] = ()
    #: The users whose API keys belong to trusted front ends, which may name the person that they ask for.
    front_ends: tuple[str, ...] = ()
    #: Of any request but an upload of files.
    max_request_bytes: int = Field(default=4 * MEGABYTE, ge=1)
    max_upload_bytes: int = Field(default=64 * MEGABYTE, ge=1)
    #: How long a client may keep the server waiting. A body gains a second for every 10 kB that has come.
    client_seconds: float = Field(default=30, gt=0)
    limits: Limits = Limits()
    #: How long a shutdown waits for the requests in flight.
    drain_seconds: int = Field(default=45, ge=0)
    #: Between two looks for runs whose worker has died.
    recover_seconds: float = Field(default=10, gt=0)
