"""The rows of a table that one asker may see."""

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.tools.sql.guard import quote

PLACEHOLDERS = ("user", "tenant", "roles")


class RowScope:
    def __init__(self, table: str, condition: str | None, dialect: str) -> None:
        self._dialect = dialect
        self._table = ".".join(quote(part, dialect) for part in table.rsplit(".", 1))
        self._condition = None if condition is None else _parse(table, condition, dialect)

    def rows(self, principal: Principal | None) -> str:
        """What to put after FROM. With no principal, it is only good for finding the columns."""
        if self._condition is None:
            return self._table
        values = {"user": [principal.id], "tenant": [principal.tenant], "roles": principal.roles} if principal else {}
        condition = exp.paren(self._condition)
        for placeholder in list(condition.find_all(exp.Placeholder)):
            literals: list[exp.Expr] = [*map(exp.Literal.string, values.get(placeholder.name, ()))]
            literals = literals or [exp.null()]
            placeholder.replace(literals if placeholder.name == "roles" else literals[0])
        # The offset stops the planner from testing the model's conditions first, on other people's rows,
        # where a failed cast would quote them in its error.
        fence = "LIMIT -1 OFFSET 0" if self._dialect == "sqlite" else "OFFSET 0"
        return f"(SELECT * FROM {self._table} WHERE {condition.sql(self._dialect, comments=False)} {fence})"


def _parse(table: str, condition: str, dialect: str) -> exp.Expr:
    try:
        parsed = sqlglot.condition(condition, dialect)
    except SqlglotError as error:
        raise UsageError(f"The rule for {table} is not a SQL condition; write one like `owner = :user`.") from error
    for placeholder in parsed.find_all(exp.Placeholder):
        if placeholder.name not in PLACEHOLDERS:
            raise UsageError(f"The rule for {table} names :{placeholder.name}; use :user, :tenant or :roles.")
        if placeholder.name == "roles" and placeholder.arg_key != "expressions":
            raise UsageError(f"The rule for {table} uses :roles as one value; write `'admin' IN (:roles)`.")
    return parsed
