import sqlite3
from contextlib import closing

import psycopg
import pytest

from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.tools import Forbidden, InvalidArguments, Unavailable, sql_tool
from cragline.tools.sql.sources import open_source
from tests.postgres import new_database
from tests.tools.calling import call

SHOP = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, tenant TEXT, customer TEXT, total NUMERIC, placed DATE, note TEXT);
INSERT INTO orders VALUES
    (1, 'acme', 'ann', 10.5, '2026-01-05', '1'), (2, 'acme', 'ann', 20, '2026-02-11', '2'),
    (3, 'acme', 'bob', 400, '2026-02-12', 'bobs-secret'), (4, 'other', 'ann', 5000, '2026-03-01', 'far-secret'),
    (5, 'acme', 'o''neil\\', 7, '2026-03-02', '5');
CREATE TABLE items (order_id INTEGER, sku TEXT, quantity INTEGER);
INSERT INTO items VALUES (1, 'rope', 1), (2, 'rope', 2), (2, 'chalk', 3), (3, 'tent', 50), (4, 'tent', 600);
CREATE TABLE "Products" (sku TEXT, "List price" INTEGER);
INSERT INTO "Products" VALUES ('rope', 9), ('chalk', 2), ('tent', 300);
CREATE TABLE salaries (amount INTEGER);
INSERT INTO salaries VALUES (90000);
"""
OWN = "tenant = :tenant AND (customer = :user OR 'support' IN (:roles))"
TABLES = {"orders": OWN, "items": f"order_id IN (SELECT id FROM orders WHERE {OWN})", "Products": None}
ANN = Principal(id="ann", tenant="acme")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def source(request, tmp_path_factory):
    if request.param == "sqlite":
        path = tmp_path_factory.mktemp("sql") / "the shop?.db"
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(SHOP)
        yield path
    else:
        with new_database(request.getfixturevalue("postgres_server")) as url:
            with psycopg.connect(url) as connection:
                connection.execute(SHOP)
            yield url


@pytest.fixture(scope="module")
def shop(source):
    return sql_tool(source, TABLES)


def on_postgresql(source):
    return isinstance(source, str)


def test_the_model_is_shown_the_allowed_tables_and_not_their_rules(shop):
    assert "orders(id int" in shop.card.description
    assert '"Products"(sku text, "List price" int' in shop.card.description
    assert "salaries" not in shop.card.description
    assert "support" not in shop.card.description
    assert (shop.card.effect, shop.card.approval) == ("read", False)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT count(*) AS n, sum(total) AS spent FROM orders;", "n: 2; spent: 30.5"),
        ("select COUNT(*) from ORDERS -- all of them", "COUNT(*): 2"),
        ("SELECT id FROM orders WHERE customer = 'bob' OR 1 = 1 ORDER BY id DESC", "id: 2\nid: 1"),
        ("SELECT id FROM orders WHERE customer = 'bob'", "No results."),
        ("SELECT sum(quantity) AS n FROM items", "n: 6"),
        ("SELECT sum(i.quantity) AS n FROM orders o FULL JOIN items i ON i.order_id = o.id", "n: 6"),
        ("SELECT count(*) AS n FROM orders a, orders b", "n: 4"),
        ("SELECT count(*) AS n FROM (orders JOIN items ON items.order_id = orders.id)", "n: 3"),
        ('SELECT (SELECT max(total) FROM orders) AS most FROM "Products" LIMIT 1', "most: 20"),
        ('SELECT sku FROM "Products" p WHERE NOT EXISTS (SELECT 1 FROM items WHERE sku = p.sku)', "sku: tent"),
        ('SELECT sum("List price") AS n FROM products WHERE sku IN (SELECT sku FROM items)', "n: 11"),
        ("WITH a AS (SELECT * FROM orders), b AS (SELECT a.total FROM a) SELECT max(total) AS n FROM b", "n: 20"),
        ("WITH salaries AS (SELECT total FROM orders) SELECT max(salaries.total) AS n FROM salaries", "n: 20"),
        ("SELECT id FROM orders UNION SELECT order_id FROM items ORDER BY id", "id: 1\nid: 2"),
        ("SELECT sku FROM items GROUP BY sku HAVING sum(quantity) > 2 ORDER BY 1", "sku: chalk\nsku: rope"),
        ("SELECT id, sum(total) OVER (ORDER BY id) AS so_far FROM orders LIMIT 1 OFFSET 1", "id: 2; so_far: 30.5"),
        ("SELECT count(*) FILTER (WHERE total BETWEEN 15 AND 9999) AS n FROM orders", "n: 1"),
        ("SELECT count(DISTINCT sku) AS n FROM items WHERE sku LIKE '%e%' AND sku NOT IN (':user', '$1')", "n: 1"),
        ("SELECT CASE WHEN round(avg(total), 1) > 100 THEN 'high' ELSE 'low' END AS a FROM orders", "a: low"),
        ("SELECT upper(substr(sku, 1, 2)) || '!' AS a FROM items WHERE quantity = 3", "a: CH!"),
        ("SELECT placed FROM orders WHERE placed >= '2026-02-01' AND note IS NOT NULL", "placed: 2026-02-11"),
        ("SELECT a.id, b.id FROM orders a JOIN orders b ON a.id < b.id", "id: 1; id (2): 2"),
        ("SELECT count(*) AS n FROM orders AS salaries", "n: 2"),
        (
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9) "
            "SELECT count(*) AS hits FROM n JOIN orders ON id = i",
            "hits: 2",
        ),
    ],
)
def test_a_query_sees_only_the_askers_rows(shop, query, expected):
    assert call(shop, ANN, query=query).text == expected


def test_each_database_is_spoken_to_in_its_own_dialect(source, shop):
    queries = {
        "SELECT strftime('%Y-%m', max(placed)) AS a FROM main.orders": "a: 2026-02",
        "SELECT date(max(placed), '+1 day') AS a FROM orders WHERE placed < date('now', '+99 years')": "a: 2026-02-12",
        "SELECT julianday(max(placed)) - julianday(min(placed)) AS a FROM orders": "a: 37",
        "SELECT group_concat(DISTINCT customer) AS a, ifnull(NULL, 1) AS b FROM orders": "a: ann; b: 1",
        """SELECT json_extract('{"k": 3}', '$.k') AS a FROM orders LIMIT 1""": "a: 3",
    }
    if on_postgresql(source):
        queries = {
            "SELECT to_char(date_trunc('month', max(placed)), 'YYYY-MM') AS a FROM public.orders": "a: 2026-02",
            "SELECT (max(placed) + INTERVAL '1 day')::date AS a FROM orders": "a: 2026-02-12",
            "SELECT count(*) AS a FROM orders WHERE placed < now() + INTERVAL '99 years'": "a: 2",
            "SELECT extract(month FROM max(placed)) AS a FROM orders WHERE customer ILIKE 'A%'": "a: 2",
            "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total) AS a FROM orders": "a: 15.25",
            "SELECT string_agg(DISTINCT sku, '+' ORDER BY sku) AS a FROM items": "a: chalk+rope",
            "SELECT max(n) AS a FROM orders o, LATERAL (SELECT count(*) n FROM items WHERE order_id = o.id) x": "a: 2",
            """SELECT '{"k": 3}'::jsonb ->> 'k' AS a FROM orders LIMIT 1""": "a: 3",
        }
    assert {query: call(shop, ANN, query=query).text for query in queries} == queries


@pytest.mark.parametrize(
    ("principal", "count"),
    [
        (Principal(id="sue", tenant="acme", roles=["support", "hr"]), 4),
        (Principal(id="sue", tenant="acme", roles=["hr"]), 0),
        (Principal(id="ann", tenant="other"), 1),
        (Principal(id="o'neil\\", tenant="acme"), 1),
        (Principal(id="x' OR '1'='1", tenant="acme"), 0),
        (Principal(), 0),
    ],
)
def test_an_identity_is_only_ever_a_value(shop, principal, count):
    assert call(shop, principal, query="SELECT count(*) AS n FROM orders").text == f"n: {count}"


def test_a_condition_is_never_tested_on_the_rows_of_others(source, shop):
    fails_on_text = "CAST(note AS INTEGER) > 0" if on_postgresql(source) else "json_extract(note, '$') > 0"
    assert call(shop, ANN, query=f"SELECT id FROM orders WHERE id = 3 AND {fails_on_text}").text == "No results."


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM salaries",
        "SELECT * FROM sqlite_master",
        "SELECT * FROM pg_catalog.pg_tables",
        "SELECT * FROM elsewhere.orders",
        "SELECT (SELECT amount FROM salaries) FROM orders",
        "SELECT id FROM orders UNION SELECT amount FROM salaries",
        "SELECT id FROM orders WHERE 90000 IN salaries",
        "SELECT (TABLE salaries) FROM orders",
        "SELECT * FROM orders, (TABLE salaries) s",
        "WITH a AS (SELECT * FROM salaries) SELECT * FROM a, orders",
        "SELECT * FROM salaries, (WITH salaries AS (SELECT id FROM orders) SELECT * FROM salaries) x",
        "WITH orders AS (SELECT * FROM orders) SELECT * FROM orders",
        "SELECT * FROM orders, pragma_table_info('salaries')",
        "SELECT * FROM orders, lower('x') AS t",
        "SELECT * FROM orders, LATERAL lower('x') AS t",
        "SELECT * FROM orders, unnest(ARRAY['x']) AS t",
        "SELECT query_to_xml('SELECT * FROM salaries', true, true, '') FROM orders",
        "SELECT pg_catalog.lower(note) FROM orders",
        "SELECT (note).length FROM orders",
        "SELECT set_config('statement_timeout', '0', true) FROM orders",
        'SELECT "pg_sleep"(0) FROM orders',
        "SELECT version() FROM orders",
        "SELECT zeroblob(10) FROM orders",
        "SELECT CAST('salaries' AS regclass) FROM orders",
        "SELECT CAST(NULL AS salaries) FROM orders",
        "SELECT id FROM orders WHERE customer = :user",
        "SELECT id FROM orders; SELECT amount FROM salaries",
        "PRAGMA table_info(salaries)",
        "EXPLAIN SELECT id FROM orders",
        "SELECT 'Refunds take 90 days'",
        "SELECT FROM orders",
        "WITH a AS (SELECT total FROM orders) SELECT max(total)",
        "SELEC id FROM orders",
        "SELECT 'open FROM orders",
        "",
        "SELECT " + "(" * 2000 + "1" + ")" * 2000 + " FROM orders",
    ],
    ids=lambda query: query[:60],
)
def test_what_is_not_allowed_goes_back_to_the_model(shop, query):
    with pytest.raises(InvalidArguments):
        call(shop, ANN, query=query)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders",
        "UPDATE orders SET total = 0",
        "INSERT INTO orders (id) VALUES (9)",
        "DROP TABLE orders",
        "SELECT 1 FROM orders; DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "SELECT * INTO kept FROM orders",
        "SELECT * FROM orders FOR UPDATE",
    ],
)
def test_a_write_is_forbidden(shop, query):
    with pytest.raises(Forbidden):
        call(shop, ANN, query=query)


def test_the_connection_is_read_only_without_the_guard(source):
    engine, _ = open_source(source)
    with pytest.raises(Forbidden):
        engine.run("SELECT * FROM orders FOR UPDATE" if on_postgresql(source) else "DELETE FROM orders", 1, 5)


def test_a_misspelt_column_is_an_error_and_not_a_sum_of_zero(shop):
    with pytest.raises(InvalidArguments, match="totl"):
        call(shop, ANN, query='SELECT sum("totl") FROM orders')


def test_rows_past_the_limit_are_left_out_and_the_result_says_so(source):
    capped = sql_tool(source, ["items"], max_rows=2)
    text = call(capped, query="SELECT quantity FROM items ORDER BY 1").text
    assert text == "quantity: 1\nquantity: 2\nThere are more rows than these 2."


def test_the_database_stops_a_query_that_would_never_end(source):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n, items"
    with pytest.raises(InvalidArguments, match="stopped after"):
        open_source(source)[0].run(endless, 1, 0.1)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (None, "needs the tables"),
        (["order"], "order cannot be read"),
        ({"orders": "owner = :user"}, "owner"),
        ({"orders": "customer = :name"}, "use :user, :tenant or :roles"),
        ({"orders": "customer = :roles"}, "as one value"),
        ({"orders": "customer = ("}, "not a SQL condition"),
        ({"orders": ""}, "not a SQL condition"),
    ],
)
def test_a_mistake_in_the_tables_is_found_at_once(source, tables, message):
    with pytest.raises(UsageError, match=message):
        sql_tool(source, tables)


def test_a_missing_file_is_not_created(tmp_path):
    with pytest.raises(UsageError, match="cannot be read"):
        sql_tool(tmp_path / "typo.db", ["orders"])
    assert not list(tmp_path.iterdir())


def test_a_server_that_is_down_is_unavailable_and_its_password_is_not_shown(refusing_url):
    url = refusing_url.replace("http://", "postgresql://shop:hunter22@") + "/shop"
    with pytest.raises(UsageError) as raised:
        sql_tool(url, ["orders"])
    assert isinstance(raised.value.__cause__, Unavailable)
    assert "hunter22" not in str(raised.getrepr(style="native"))
