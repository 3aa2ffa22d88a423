"""An approval that several runs share, and the reason for a decision."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    for name in ("joins", "leader", "reason"):
        op.add_column("approvals", Column(name, Text))
    op.create_index("approvals_by_joins", "approvals", ["joins"])
    op.create_index("approvals_by_call", "approvals", ["call"])
    op.create_index("approvals_by_decider", "approvals", ["decided_by", "decided_at"])
