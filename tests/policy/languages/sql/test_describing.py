import pytest

from gateway.policy.languages.sql.describing import describe


@pytest.mark.parametrize(
    ("dialect", "text", "said"),
    [
        ("postgres", "DELETE FROM orders", ["!deletes from orders, with no WHERE"]),
        ("postgres", "DELETE FROM hr.pay WHERE id = 1", ["deletes from hr.pay"]),
        ("sqlite", "UPDATE orders SET total = 0 WHERE 1 = 1", ["!updates orders, with a WHERE that names no column"]),
        ("postgres", "WITH a AS (DELETE FROM orders RETURNING *) SELECT 1", ["!deletes from orders, with no WHERE"]),
        ("mysql", "INSERT INTO a (n) VALUES (1); TRUNCATE b", ["inserts into a", "!empties b"]),
        ("sqlite", "INSERT OR REPLACE INTO a VALUES (1)", ["inserts into a, and may overwrite rows"]),
        ("postgres", "DROP TABLE a, b CASCADE", ["!drops table a, b, and all that depends on it"]),
        ("postgres", "ALTER TABLE a DROP COLUMN n", ["alters table a", "!drops column n"]),
        ("postgres", "CREATE TABLE a (n int PRIMARY KEY)", ["creates table a"]),
        ("postgres", "GRANT ALL ON a TO PUBLIC", ["!changes who has access"]),
        ("postgres", "SELECT setval('a', 1)", ["calls setval, which may have an effect"]),
        ("postgres", "SELECT * INTO b FROM a FOR UPDATE", ["writes its result into b", "locks rows"]),
        ("postgres", "EXPLAIN ANALYZE DELETE FROM a", ["!deletes from a, with no WHERE"]),
        (
            "postgres",
            "BEGIN; DO $$ BEGIN END $$",
            [f"runs {verb}, which may have an effect" for verb in ("BEGIN", "DO")],
        ),
        (
            "mysql",
            "SELECT * FROM a JOIN b; SHOW TABLES",
            ["reads from a, b", "shows the database's structure or settings"],
        ),
        ("", "DELETE FROM `orders`", ["!deletes from orders, with no WHERE"]),
        ("", "SELECT 1 # 2; DELETE FROM a", ["reads no table", "!deletes from a, with no WHERE"]),
        ("", "SELECT 'a", ["!has SQL that could not be parsed"]),
        ("postgres", "SELECT 1 AS \ud800, '\ud800' FROM \"\ud800\"", ["!has SQL that could not be parsed"]),
        ("postgres", 'SELECT * FROM "\ud800"', ["!has SQL that could not be parsed"]),
    ],
)
def test_each_effect_has_a_phrase_and_the_sweeping_ones_alarm(dialect, text, said):
    assert ["!" * each.alarming + each.text for each in describe(text, dialect)] == said
