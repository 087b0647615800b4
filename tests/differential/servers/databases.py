"""SQL servers."""

from tests.differential.server import Server, Step, call, from_pypi, invalid
from tests.differential.servers.services import QUIET_FASTMCP

_CREATE = "CREATE TABLE orders (id BIGINT PRIMARY KEY, name TEXT, price DECIMAL(30, 18), photo BLOB)"
_INSERT = (
    "INSERT INTO orders VALUES (9223372036854775807, 'Zoë ''世界''', 1.123456789012345678, 'ab'), (2, '', 0, NULL)"
)
_MANY = (
    "SELECT * FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT i FROM n)"
)

SQLITE = Server(
    command=lambda folder: [from_pypi("python-sdk-1.6", "mcp-server-sqlite"), "--db-path", "shop.db"],
    reads=["read_query", "list_tables", "describe_table"],
    steps=lambda folder: [
        call("list_tables", "[]"),
        call("create_table", "created", query=_CREATE),
        call("write_query", "'affected_rows': 2", query=_INSERT),
        call("write_query", "UNIQUE", query=_INSERT),
        call("read_query", "9223372036854775807", query="SELECT * FROM orders"),
        call("read_query", "20000", query=_MANY),
        call("read_query", "Only SELECT", query="DELETE FROM orders"),
        call("describe_table", "price", table_name="orders"),
        call("append_insight", "added", insight="Größere Bestellungen"),
        Step("resources/read", {"uri": "memo://insights"}, "Größere"),
        Step("prompts/get", {"name": "mcp-demo", "arguments": {"topic": "Bücher"}}, "Bücher"),
        invalid("query", call("read_query", "Missing arguments")),
    ],
)

DUCKDB = Server(
    command=lambda folder: [from_pypi("fastmcp", "mcp-server-motherduck"), "--db-path", "shop.duckdb", "--read-write"],
    env=QUIET_FASTMCP,
    steps=lambda folder: [
        call("execute_query", "success", sql=_CREATE),
        call("execute_query", "success", sql=_INSERT),
        call("execute_query", "Constraint", sql=_INSERT),
        call("execute_query", "1.123456789012345678", sql="SELECT * FROM orders ORDER BY id"),
        call("execute_query", "NaN", sql="SELECT 'nan'::DOUBLE, [1, NULL], {'a': DATE '2020-02-29'}"),
        call("execute_query", "truncated", sql=_MANY),
        call("execute_query", "syntax error", sql="SELEKT"),
        call("list_databases", "shop"),
        call("list_tables", "orders"),
        call("list_columns", "price", table="orders", database=None),
    ],
)
