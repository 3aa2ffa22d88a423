"""Who is asking."""

from collections.abc import Sequence

from pydantic import Field, field_validator

from cragline.core.record import Chosen

DEFAULT_TENANT = "default"


class Principal(Chosen):
    """The user who asks, as the application has authenticated them. No model ever sets this.

    Their tenant, id and roles decide which documents they may read and which tools they may use.
    """

    id: str = Field(default="anonymous", min_length=1)
    tenant: str = Field(default=DEFAULT_TENANT, min_length=1)
    roles: Sequence[str] = ()

    @field_validator("roles", mode="before")
    @classmethod
    def _accept_sets(cls, roles: object) -> object:
        return list(roles) if isinstance(roles, set | frozenset) else roles

    @field_validator("roles")
    @classmethod
    def _in_one_order(cls, roles: Sequence[str]) -> tuple[str, ...]:
        return tuple(sorted(set(roles)))
