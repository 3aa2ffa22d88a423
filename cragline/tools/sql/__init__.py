"""SQL, for the counts and sums that retrieval cannot give."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Unpack

from pydantic import Field

from cragline.core.errors import Forbidden, ToolError, UsageError
from cragline.tools.contract import Options, Tool
from cragline.tools.declare import declared
from cragline.tools.rules import ToolContext
from cragline.tools.sql.engines import Engine, Rows
from cragline.tools.sql.guard import confine
from cragline.tools.sql.scope import RowScope
from cragline.tools.sql.sources import open_source

MAX_QUERY_CHARACTERS = 10_000
START_SECONDS = 10
#: The database stops a query before the tool's time-out, which would only stop waiting for it.
SHARE_OF_TIMEOUT = 0.8


def sql_tool(
    source: str | Path,
    tables: Iterable[str] | Mapping[str, str | None] | None = None,
    *,
    max_rows: int = 50,
    **options: Unpack[Options],
) -> Tool:
    """Make a tool that runs read-only SQL over a postgresql:// URL, a SQLite file, or a sheet.

    `tables` lists what may be read. It may map a table to the condition that an asker's rows meet, which can use
    `:user`, `:tenant` and `:roles`. Only a sheet needs no list.

    A query has at most 10,000 characters and four fifths of `timeout`. It may have no function in `FROM` and no cast to
    a custom type. The model's conditions are never evaluated on other askers' rows, so an error cannot quote them.

    In a sheet, `$1,200`, `(50)` and `25%` become 1200, -50 and 0.25, and a unit shared by a column moves to its name.
    `n/a` and errors among numbers become NULL, `01067` stays text, and dates become ISO dates unless they are
    ambiguous. An ambiguous `1.234` in a semicolon file is an error.
    """
    if max_rows < 1:
        raise UsageError(f"`max_rows` cannot be {max_rows}; give 1 or more.")
    engine, sheets = open_source(source)
    rules = _rules(sheets if tables is None else tables)
    scopes = {table: RowScope(table, condition, engine.dialect) for table, condition in rules.items()}

    def sql(query: Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS)], ctx: ToolContext) -> list[object]:
        if "\0" in "".join([ctx.principal.id, ctx.principal.tenant, *ctx.principal.roles]):
            raise Forbidden("The asker's identity holds a NUL, which SQL cannot.")
        visible = {table: scope.rows(ctx.principal) for table, scope in scopes.items()}
        seconds = made.card.timeout * SHARE_OF_TIMEOUT
        return _records(engine.run(confine(query, engine.dialect, visible), max_rows + 1, seconds), max_rows)

    about = "\n".join(filter(None, [options.get("description"), _describe(engine, scopes, any(rules.values()))]))
    made = declared(sql, Options(effect="read") | options | Options(description=about))
    return made


def _rules(tables: Iterable[str] | Mapping[str, str | None]) -> Mapping[str, str | None]:
    rules = tables if isinstance(tables, Mapping) else dict.fromkeys([tables] if isinstance(tables, str) else tables)
    if not rules:
        raise UsageError('A SQL tool needs the tables that it may read; list them, as in tables=["orders"].')
    return rules


def _describe(engine: Engine, scopes: Mapping[str, RowScope], scoped: bool) -> str:
    lines = [f"Run one {engine.title} SELECT, for counts, sums and look-ups. Name each computed column with AS."]
    if scoped:
        lines.append("The tables hold only rows that the asker may see, so do not filter by who is asking.")
    for table, scope in scopes.items():
        try:
            # This also proves that the rule's columns exist. One that did not could be supplied by an outer query.
            types = engine.types(scope.rows(None), START_SECONDS)
        except ToolError as error:
            cause = str(error).rstrip(".")
            raise UsageError(f"{table} cannot be read ({cause}); check the source, its name and its rule.") from error
        columns = ", ".join(f"{_shown(name)} {kind.lower()}".strip() for name, kind in types.items())
        lines.append(f"{'.'.join(map(_shown, table.rsplit('.', 1)))}({columns})")
    return "\n".join(lines)


def _shown(name: str) -> str:
    return name if re.fullmatch("[a-z_][a-z0-9_]*", name) else '"' + name.replace('"', '""') + '"'


def _records(found: Rows, max_rows: int) -> list[Any]:
    names: list[str] = []
    for column in found.columns:
        names.append(f"{column} ({len(names) + 1})" if column in names else column)
    records: list[Any] = [dict(zip(names, row, strict=True)) for row in found.rows[:max_rows]]
    if len(found.rows) > max_rows:
        records.append(f"There are more rows than these {max_rows}.")
    return records
