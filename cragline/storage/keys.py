"""The queries on API keys. A revoked key keeps its row, so that revoking the last one opens no server."""

import hashlib
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import Record
from cragline.policies.serving import SCOPES, Scope
from cragline.storage.database import Database
from cragline.storage.tables.keys import api_keys

PREFIX = "crag_"


class Key(Record):
    #: The part after the prefix, by which a key is listed and revoked. It is no secret.
    id: str
    tenant: str
    user_id: str
    roles: tuple[str, ...]
    scopes: tuple[Scope, ...]
    created_at: float
    #: When it expires, or was revoked.
    ends_at: float | None

    @property
    def principal(self) -> Principal:
        return Principal(id=self.user_id, tenant=self.tenant, roles=self.roles)

    @property
    def works(self) -> bool:
        return self.ends_at is None or time.time() < self.ends_at


@dataclass(frozen=True)
class Keys:
    database: Database

    def create(self, principal: Principal, scopes: Iterable[str] = ("ask",), *, days: float | None = None) -> str:
        """The key itself, which cannot be had again."""
        scopes = sorted(set(scopes))
        if not scopes or not set(scopes) <= set(SCOPES):
            raise UsageError(f"A key's scopes cannot be {','.join(scopes)!r}; choose among {', '.join(SCOPES)}.")
        key_id, now = secrets.token_hex(6), time.time()
        key = f"{PREFIX}{key_id}_{secrets.token_hex(24)}"
        row = insert(api_keys).values(
            id=key_id,
            digest=_digest(key),
            tenant=principal.tenant,
            user_id=principal.id,
            roles=list(principal.roles),
            scopes=scopes,
            created_at=now,
            ends_at=None if days is None else now + days * 86_400,
        )
        with self.database.write() as connection:
            connection.execute(row)
        return key

    def find(self, key: str) -> Key | None:
        return next(iter(self._select(api_keys.c.digest == _digest(key))), None)

    def all(self, tenant: str | None = None) -> list[Key]:
        return self._select(api_keys.c.tenant == tenant) if tenant else self._select()

    def exist(self) -> bool:
        with self.database.read() as connection:
            return connection.scalar(select(api_keys.c.id).limit(1)) is not None

    def tally(self) -> tuple[int, int]:
        """How many keys there are, and how many of them have ended."""
        query = select(func.count(), func.count().filter(api_keys.c.ends_at <= time.time())).select_from(api_keys)
        with self.database.read() as connection:
            made, ended = connection.execute(query).one()
        return made, ended

    def revoke(self, id_or_key: str) -> None:
        key_id = id_or_key.removeprefix(PREFIX).partition("_")[0]
        revoked = update(api_keys).where(api_keys.c.id == key_id).values(ends_at=time.time())
        with self.database.write() as connection:
            if not connection.execute(revoked).rowcount:
                raise UsageError(f"The store has no key {key_id:.12}; `cragline keys list` shows the ids.")

    def _select(self, *conditions: ColumnElement[bool]) -> list[Key]:
        query = select(*api_keys.c[*Key.model_fields]).where(*conditions).order_by(api_keys.c.created_at)
        with self.database.read() as connection:
            return [Key(**row) for row in connection.execute(query).mappings()]


def revoke_all(connection: Connection, tenant: str, user: str) -> None:
    now = time.time()
    working = api_keys.c.ends_at.is_(None) | (api_keys.c.ends_at > now)
    connection.execute(update(api_keys).filter_by(tenant=tenant, user_id=user).where(working).values(ends_at=now))


def _digest(key: str) -> str:
    """192 random bits cannot be guessed, so a slow hash would add nothing but delay."""
    return hashlib.sha256(key.encode()).hexdigest()
