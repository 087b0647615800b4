import pytest

from gateway.policy.cel.functions import Ambiguous
from gateway.policy.languages.sql.tables import sql_tables


@pytest.mark.parametrize(
    ("dialect", "text", "tables"),
    [
        ("postgres", 'SELECT * FROM A, "B" JOIN hr.c ON true; TABLE d', "B a c d hr.c"),
        ("postgres", "SELECT (SELECT 1 FROM a), substring('x' FROM (SELECT 1 FROM b)) FROM ONLY c", "a b c"),
        ("postgres", "SELECT * FROM generate_series(1, (SELECT 1 FROM a)) g LIMIT (SELECT 1 FROM b)", "a b"),
        ("postgres", "WITH a AS (SELECT 1), b AS (SELECT * FROM a) SELECT * FROM b", ""),
        ("postgres", "WITH RECURSIVE a AS (SELECT 1 UNION SELECT * FROM a) SELECT * FROM a", ""),
        ("postgres", "WITH a AS (SELECT * FROM a, b), b AS (SELECT 1) SELECT * FROM a", "a b"),
        ("postgres", 'WITH "A" AS (SELECT 1) SELECT * FROM A', "a"),
        ("postgres", "SELECT * FROM (WITH a AS (SELECT 1) SELECT 1) x, a", "a"),
        ("postgres", "(WITH a AS (SELECT 1) SELECT 1) UNION SELECT * FROM a", "a"),
        ("postgres", "WITH a AS (SELECT 1) DELETE FROM a USING b", "a b"),
        ("postgres", "WITH x AS (UPDATE a SET n = 1 FROM b RETURNING *) INSERT INTO c (n) SELECT n FROM x", "a b c"),
        ("postgres", "INSERT INTO a VALUES (1, DEFAULT) ON CONFLICT (n) DO UPDATE SET n = 2", "a"),
        ("postgres", "TRUNCATE a, b; DROP TABLE c, d", "a b c d"),
        ("mysql", "DESCRIBE `A`; UPDATE b JOIN c ON 1 SET n = 1; SELECT 1 FROM d USE INDEX (i)", "a b c d"),
        ("sqlite", "EXPLAIN SELECT * FROM 'A', [b], main.\"C\"", "a b c main.c"),
    ],
)
def test_every_real_table_is_given(dialect, text, tables):
    assert sql_tables(text, dialect) == tables.split()


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("postgres", "SELECT table_to_xml('a', true, true, '')"),
        ("postgres", "SELECT 1 WHERE 1 = ALL (TABLE a)"),
        ("postgres", "DO $$ BEGIN DELETE FROM a; END $$"),
        ("postgres", "DROP SCHEMA hr CASCADE"),
        ("postgres", "TRUNCATE a CASCADE"),
        ("postgres", "SELECT * FROM"),
        ("mysql", "SELECT 1 /*! FROM a */"),
        ("mysql", "SHOW CREATE TABLE a"),
        ("sqlite", "SELECT 1 IN a"),
        ("sqlite", "EXPLAIN"),
    ],
)
def test_what_could_hide_a_table_fails(dialect, text):
    with pytest.raises(Ambiguous):
        sql_tables(text, dialect)
