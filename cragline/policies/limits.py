"""How much a server takes on: from one user, from one tenant, and in all."""

from pydantic import Field

from cragline.core.budget import Cap
from cragline.core.record import Record


class TenantLimits(Record):
    """One tenant's own limits. What is left out is as for every tenant."""

    per_minute: int | None = Field(default=None, ge=1)
    user_per_minute: int | None = Field(default=None, ge=1)
    daily: Cap | None = None


class Limits(Record):
    """A server's limits on request rates and on the questions under way."""

    #: Requests from one tenant, over all workers. A minute's worth may come at once.
    per_minute: int | None = Field(default=None, ge=1)
    #: The same for one user or key.
    user_per_minute: int | None = Field(default=None, ge=1)
    tenants: dict[str, TenantLimits] = {}
    #: Questions that one worker has under way, those that wait for a chat model included.
    max_questions: int = Field(default=256, ge=1)
    #: Seconds of work that may queue for one worker's local models before it sheds questions.
    max_backlog: float = Field(default=5.0, gt=0, allow_inf_nan=False)
