"""Who is calling, and which routes they may use."""

from collections.abc import Collection
from dataclasses import dataclass

from cragline.core.principal import Principal
from cragline.policies.serving import Scope


@dataclass(frozen=True)
class Caller:
    """What authentication finds. A bare `Principal` stands for a caller with the scope `ask`."""

    principal: Principal
    scopes: Collection[Scope] = ("ask",)
