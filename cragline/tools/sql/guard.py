"""A model's SQL, checked and rewritten so that it can read only the asker's rows of the allowed tables.

Nothing is passed on for being absent from a list of dangers: each kind of node and each function must be on a list of
what is allowed. No table name that the model wrote reaches the database. Each is replaced by a name of ours, so where
sqlglot and the database disagree about a scope, the query fails and does not leak.
"""

import re
import secrets
from collections.abc import Collection, Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from cragline.core.errors import Forbidden, InvalidArguments

_FUNCTIONS = """
    count sum total avg min max stddev stddev_pop stddev_samp variance var_pop var_samp corr percentile_cont
    percentile_disc mode bool_and bool_or group_concat string_agg array_agg row_number rank dense_rank percent_rank
    cume_dist ntile lag lead first_value last_value nth_value abs round ceil ceiling floor trunc sign mod power sqrt exp
    ln log cast coalesce nullif ifnull iif greatest least exists lower upper initcap length char_length trim ltrim rtrim
    substr substring left right replace instr position strpos split_part concat concat_ws starts_with printf date time
    datetime julianday unixepoch strftime now age extract date_part date_trunc make_date to_char to_date to_timestamp
    json_extract json_extract_path json_extract_path_text json_array_length jsonb_array_length
"""
FUNCTIONS = frozenset(_FUNCTIONS.split())
CLAUSES = (
    *(exp.Select, exp.SetOperation, exp.Subquery, exp.With, exp.CTE, exp.From, exp.Join, exp.Lateral, exp.Values),
    *(exp.Table, exp.TableAlias, exp.Where, exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Having),
    *(exp.Order, exp.Ordered, exp.Limit, exp.LimitOptions, exp.Offset, exp.Fetch, exp.Distinct, exp.Alias),
    *(exp.Window, exp.WindowSpec, exp.Filter, exp.WithinGroup),
)
TERMS = (
    *(exp.Column, exp.Identifier, exp.Star, exp.Literal, exp.Boolean, exp.Null, exp.Tuple, exp.Interval, exp.Var),
    *(exp.Binary, exp.Unary, exp.Predicate, exp.Any, exp.All, exp.AtTimeZone, exp.DataType, exp.DataTypeParam),
    *(exp.Func, exp.JSONPath, exp.JSONPathPart),
)
#: Each of these is a kind of term that can name any function, operator or type.
OPEN_ENDED = (exp.Dot, exp.Operator, exp.ObjectIdentifier, exp.PseudoType, exp.Unnest)
WRITES = (exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.TruncateTable, exp.Into, exp.Lock)


def confine(sql: str, dialect: str, tables: Mapping[str, str]) -> str:
    """The query to run. `tables` maps each allowed name, as `schema.table`, to the SQL that stands in for it."""
    prefix = f"t{secrets.token_hex(8)}_"
    try:
        query = _checked(sql, dialect)
        _name_columns(query, dialect)
        sources = _rename_tables(query, dialect, tables, prefix)
        written = _written(query, dialect)
        # What the database reads is the text, so that is checked too, in case writing it changed its meaning.
        if any(not table.name.startswith(prefix) for table in _checked(written, dialect).find_all(exp.Table)):
            raise InvalidArguments("This query cannot be checked; write it more plainly.")
    except SqlglotError as error:
        cause = re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()[0]
        raise InvalidArguments(f"This is not valid {dialect} SQL: {cause}") from error
    except RecursionError:
        raise InvalidArguments("The query is nested too deeply; write it more plainly.") from None
    return re.sub(rf'["`]({prefix}\d+)["`]', lambda name: sources[name[1]], written)


def quote(name: str, dialect: str) -> str:
    """SQLite reads a misspelt "column" as a string, and would sum it to 0. It never does so with backticks."""
    mark = "`" if dialect == "sqlite" else '"'
    return mark + name.replace(mark, mark * 2) + mark


def _checked(sql: str, dialect: str) -> exp.Query:
    statements = [s for s in sqlglot.parse(sql, dialect) if s and not isinstance(s, exp.Semicolon)]
    if any(statement.find(*WRITES) for statement in statements):
        raise Forbidden("This tool only reads.")
    if len(statements) != 1 or not isinstance(query := statements[0], exp.Query):
        raise InvalidArguments("Send exactly one SELECT statement.")
    for node in query.walk():
        if not _allowed(node):
            raise InvalidArguments(f"`{_text(node, dialect)[:80]}` is not allowed here; use plain SQL on the tables.")
        if isinstance(node, exp.Func) and (name := _called(node, dialect)) and name not in FUNCTIONS:
            raise InvalidArguments(f"The function {name} is not allowed; use the common aggregate and scalar ones.")
    return query


def _allowed(node: exp.Expr) -> bool:
    match node:
        case exp.From() | exp.Join() | exp.Lateral():
            # PostgreSQL reads `t.f` as the call `f(t)`, so a function in FROM would open every other function.
            return isinstance(node.this, exp.Table | exp.Subquery | exp.Values | exp.Lateral)
        case exp.Select():
            return bool(node.expressions)
        case exp.Table():
            return isinstance(node.this, exp.Identifier) and not node.catalog
        case exp.In():
            return not node.args.get("field")  # SQLite's `x IN table`
        case exp.DataType() if node.this == exp.DataType.Type.USERDEFINED:
            return False
        case exp.Var():
            return bool(re.fullmatch(r"\w+", node.name))  # it is written out with no quotes
    return isinstance(node, CLAUSES + TERMS) and not isinstance(node, OPEN_ENDED)


def _called(function: exp.Func, dialect: str) -> str | None:
    """The name that the database will see, or None for an operator or a keyword such as CASE."""
    if isinstance(function, exp.Anonymous):
        return function.name.lower()
    if isinstance(function, exp.Connector | exp.Case | exp.If):
        return None
    call = re.match(r"(\w+)\(", _text(function, dialect))
    return call[1].lower() if call else None


def _name_columns(query: exp.Query, dialect: str) -> None:
    """Call a computed column what the model called it, and not `?column?` or the rewritten text."""
    for column in list(query.selects):
        if not isinstance(column, exp.Alias | exp.Column | exp.Star):
            name = exp.Identifier(this=_text(column, dialect)[:60], quoted=True)
            column.replace(exp.Alias(this=column.copy(), alias=name))


def _rename_tables(query: exp.Query, dialect: str, tables: Mapping[str, str], prefix: str) -> dict[str, str]:
    """Returns the SQL behind each of our names for a table."""
    ours = {name: f"{prefix}{n}" for n, name in enumerate(tables)}
    own = _rename_ctes(query, tables, prefix)
    sources = {}
    for table in list(query.find_all(exp.Table)):
        if table.db or (name := own.get(table.name.lower())) is None:
            allowed = _resolve(table, dialect, tables)
            name = ours[allowed]
            sources[name] = tables[allowed]
        if not table.alias:
            table.set("alias", exp.TableAlias(this=table.this.copy()))
        table.set("this", exp.to_identifier(name))
        table.set("db", None)
    if not sources:
        raise InvalidArguments(f"The query must read one of these tables: {', '.join(tables)}.")
    return sources


def _rename_ctes(query: exp.Query, tables: Collection[str], prefix: str) -> dict[str, str]:
    own: dict[str, str] = {}
    for cte in list(query.find_all(exp.CTE)):
        if any(cte.alias.lower() == name.rpartition(".")[2].lower() for name in tables):
            raise InvalidArguments(f"`WITH {cte.alias}` hides the table of that name; call it something else.")
        name = own.setdefault(cte.alias.lower(), f"{prefix}with_{len(own)}")
        cte.args["alias"].set("this", exp.to_identifier(name))
    return own


def _resolve(table: exp.Table, dialect: str, tables: Collection[str]) -> str:
    default = "main" if dialect == "sqlite" else "public"
    for allowed in tables:
        schema, _, name = allowed.lower().rpartition(".")
        if table.name.lower() == name and table.db.lower() in ("", schema or default):
            return allowed
    raise InvalidArguments(f"There is no table {table.name} that you may read; the tables are: {', '.join(tables)}.")


def _written(query: exp.Query, dialect: str) -> str:
    """Every name is quoted, so that none can be taken for a keyword."""
    for identifier in list(query.find_all(exp.Identifier)):
        folded = dialect == "postgres" and not identifier.quoted
        identifier.replace(exp.Var(this=quote(identifier.name.lower() if folded else identifier.name, dialect)))
    return query.sql(dialect, comments=False, unsupported_level=ErrorLevel.RAISE)


def _text(node: exp.Expr, dialect: str) -> str:
    return node.sql(dialect, comments=False, unsupported_level=ErrorLevel.IGNORE)
