"""Seeded SQL about the table `orders`: mostly reads, with writes hidden in every place that takes one."""

import re

_RULES = {
    "text": ["{statement}"] * 6 + ["{statement};", "{statement}; {statement}", "{statement} {comment}; {statement}"],
    "statement": ["{query}"] * 8
    + ["{write}", "{explain} {query}", "{explain} {write}", "{report}", "WITH w AS ({query}) {write}"]
    + ["WITH w AS ({query}) SELECT * FROM w", "WITH w AS ({write} RETURNING id) SELECT * FROM w"]
    + ["SELECT {string}; {write}; --{string}", "SELECT 1 {comment} {write} {comment}"],
    "query": ["SELECT {number} FROM {source}"] * 3
    + ["SELECT {number} FROM {source} WHERE {test} {tail}", "SELECT {number} {comment} FROM orders {tail}"]
    + ["SELECT length({string}) FROM orders", "SELECT 1 UNION SELECT {number} FROM orders", "{special}"],
    "source": ["orders"] * 4 + ["(SELECT * FROM orders WHERE {test}) o", "orders JOIN (SELECT 1 AS one) j ON {test}"],
    "number": ["id", "total", "1"] * 3
    + ["abs({number})", "coalesce({number}, {number})", "({number} + {number})", "CAST({number} AS integer)"]
    + ["CASE WHEN {test} THEN {number} ELSE 0 END", "(SELECT max(id) FROM orders WHERE {test})", "{effect}"],
    "test": ["{number} > 0", "note <> {string}", "{number} IN (1, {number})", "EXISTS (SELECT {number} FROM orders)"],
    "string": ["'a'", "'it''s'", "';'", "'--'", "'/*'", "'*/'", r"'\'", r"'\\'", r"'\''", "'\"'", "'$$'"],
    "comment": ["/* a */", "-- a\n", "/* ' */", "-- '\n", "/* /* */", "/* /* */ */", "-- a\r", "/*", "*/", "--"],
    "write": [
        *("DELETE FROM orders", "UPDATE orders SET total = 0", "INSERT INTO orders (id) VALUES (9)"),
        *("CREATE TABLE copy AS SELECT 1", "DROP TABLE orders"),
    ],
}
_OWN = {
    "postgres": {
        "string": [*_RULES["string"], "$$'$$", "$a$ $$ $a$", r"E'\''", r"E'\\'"],
        "effect": [
            *("nextval('counter')", "pg_catalog.setval('counter', 1)", "\"nextval\"('counter')", "tidy {comment} ()"),
            *("mine.abs(1)", "('counter'::regclass).nextval", "(SELECT c.nextval FROM lower('counter') c)"),
        ],
        "tail": ["", "", "ORDER BY {number}", "LIMIT 1", "FOR UPDATE", "FOR SHARE"],
        "special": ["SELECT id INTO copy FROM orders", "VALUES (1)", "SELECT g.n FROM generate_series(1, 2) g(n)"],
        "explain": ["EXPLAIN", "EXPLAIN ANALYZE", "EXPLAIN (ANALYZE, FORMAT JSON)"],
        "report": ["SHOW search_path", "SHOW ALL", "TABLE orders"],
    },
    "sqlite": {
        "effect": ["tidy()", '"tidy"()', "[tidy] {comment} ()"],
        "tail": ["", "ORDER BY {number}", "LIMIT 1"],
        "special": ["SELECT count(*) FROM pragma_table_info('orders')", "VALUES (1)"],
        "explain": ["EXPLAIN", "EXPLAIN QUERY PLAN"],
        "report": [
            "PRAGMA table_info(orders)",
            "PRAGMA user_version",
            "PRAGMA user_version = 2",
            "PRAGMA user_version(2)",
        ],
    },
}


def generated(dialect, random):
    rules = _RULES | _OWN[dialect]

    def expanded(name, depth):
        # The first choices of each rule lead to an end.
        choice = random.choice(rules[name] if depth < 7 else rules[name][:2])
        return re.sub(r"\{(\w+)\}", lambda found: expanded(found[1], depth + 1), choice)

    return expanded("text", 0)
