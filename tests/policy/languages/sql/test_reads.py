import logging
import subprocess
import sys

import pytest

from gateway.policy.cel.functions import Ambiguous
from gateway.policy.languages.sql.describing import describe
from gateway.policy.languages.sql.reads import sql_reads
from gateway.policy.languages.sql.tokens import DIALECTS, LONGEST

READS = {
    "all": r"""
        SELECT count(*) FROM orders;
        select o.id, c.name from orders o left join customers c on (c.id = o.customer) where o.total > 1.5e2 limit 5
        SELECT 1; SELECT 2;;
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5) SELECT * FROM n
        SELECT 'it''s; DELETE FROM orders', 'a\\', 'a\b' /* ; DROP TABLE orders */ -- ; DELETE FROM orders
        SELECT sum(total) OVER (PARTITION BY customer ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM orders
        SELECT CASE WHEN total IS NULL THEN 0 ELSE round(total, 2) END, CAST(id AS DECIMAL(10, 2)) FROM orders
        SELECT DISTINCT customer FROM orders WHERE id NOT IN (1, 2) AND note NOT LIKE 'a%' AND id BETWEEN -1 AND 9
        SELECT customer, avg(total) FROM orders GROUP BY 1 HAVING count(DISTINCT id) > 1 ORDER BY 2 DESC
        SELECT * FROM orders WHERE EXISTS (SELECT 1 FROM customers) EXCEPT SELECT * FROM orders
        SELECT replace(trim(note), 'a', 'b'), substring(note, 1, 2), ceil(total), current_date AS größe FROM orders
        EXPLAIN SELECT * FROM orders
    """,
    "postgres": r"""
        SELECT pg_catalog.lower(note), total::numeric(10, 2), $a$ ' ; $$ $a$, E'a\n', $1 FROM public."orders"
        SELECT date_trunc('day', now() - interval '1 day') AT TIME ZONE 'UTC', extract(year FROM now())
        SELECT count(*) FILTER (WHERE note ~* 'a' OR note ILIKE 'b' OR note !~ 'c') FROM orders
        SELECT string_agg(note, ',' ORDER BY id) FROM orders
        SELECT data ->> 'a', data #> '{a}', data @> '{}', data ? 'a', (ARRAY[1, 2])[1], id = ANY(ARRAY[1]) FROM orders
        SELECT g.n, e.key, o.id FROM orders o, generate_series(1, 3) AS g(n), LATERAL jsonb_each(o.data) e
        SELECT o.id, unnest(ARRAY[1]) FROM orders o, unnest(ARRAY[1]) WITH ORDINALITY AS u(a, b) WHERE u.a = 1
        SELECT DISTINCT ON (id) percentile_cont(0.5) WITHIN GROUP (ORDER BY total) FROM orders GROUP BY ROLLUP (id)
        SELECT pg_size_pretty(pg_total_relation_size('orders'::regclass)), json_agg(o), row(1, 2) FROM orders o
        SELECT make_interval(days => 1), position('a' IN 'b'), 1 IS DISTINCT FROM 2 FETCH FIRST 1 ROWS ONLY
        EXPLAIN (ANALYZE, FORMAT JSON) SELECT 1
        SHOW search_path
        TABLE orders
        VALUES (1), (2)
    """,
    "mysql": r"""
        SELECT `id`, "a", ifnull(note, ''), group_concat(note SEPARATOR ','), @@version FROM orders # ; DELETE
        SELECT date_sub(now(), INTERVAL 1 DAY), if(id, 1, 2), timestampdiff(DAY, now(), now()) FROM orders LIMIT 1, 2
        SELECT convert(note, CHAR), year(now()), database(), id DIV 2, note REGEXP 'a' FROM orders USE INDEX (PRIMARY)
        SHOW FULL COLUMNS FROM orders LIKE 'i%'
        SHOW CREATE TABLE `orders`
        show tables
        DESCRIBE orders
        EXPLAIN FORMAT=JSON SELECT 1
    """,
    "sqlite": r"""
        SELECT [id], `id`, "id", 'a\', strftime('%Y', 'now'), data ->> '$.a', note GLOB 'a*', ?, :name FROM orders
        SELECT j.value, p.name FROM json_each('[1]') j, pragma_table_info('orders') p, sqlite_master
        PRAGMA table_info(orders)
        PRAGMA main.index_list('orders')
        PRAGMA user_version
        EXPLAIN QUERY PLAN SELECT 1
    """,
}
OTHERS = {
    "all": r"""
        ;
        -- SELECT 1
        orders
        SELECT (1
        SELECT 'a
        SELECT 1 /* a
        DELETE FROM orders
        SELECT 1; DELETE FROM orders
        SELECT 1; COMMIT
        SET a = 1
        CALL tidy()
        FROM orders
        WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone
        WITH a AS (SELECT 1) UPDATE orders SET total = 0
        SELECT * INTO copy FROM orders
        SELECT * FROM (SELECT * FROM orders FOR UPDATE) a
        SELECT tidy()
        SELECT tidy /* */ ()
        SELECT filter(1)
        SELECT * FROM tidy() t
        SELECT 1 FROM orders ORDER BY abs(tidy(id))
        SELECT CAST(1 AS DECIMAL(tidy()))
        SELECT mine.lower('a')
        SELECT "LOWER"('a')
        SELECT ranK()
        SELECT 1 /* /* */ ; DELETE FROM orders -- */
        EXPLAIN
        EXPLAIN ANALYZE DELETE FROM orders
        EXPLAIN SELECT tidy()
    """.replace("ranK", "ran\u212a"),
    "postgres": r"""
        SELECT setval('counter', 1)
        SELECT pg_catalog.nextval('counter')
        SELECT mine.pg_catalog.lower('a')
        SELECT query_to_xml('DELETE FROM orders', true, true, '')
        SELECT set_config('a.b', 'c', false)
        SELECT pg_sleep(1)
        SELECT ('counter'::regclass).nextval
        SELECT c.nextval FROM unnest(ARRAY['counter'::regclass]) c
        SELECT c.nextval FROM unnest(ARRAY['counter'::regclass]) c("NEXTVAL")
        SELECT c.nextval FROM orders, LATERAL unnest(ARRAY['counter'::regclass]) c
        SELECT c.nextval FROM ROWS FROM (lower('counter')) c
        SELECT c.nextval FROM CAST('counter' AS regclass) c
        SELECT c.nextval FROM pg_catalog.lower('counter') c
        SELECT lower.nextval FROM lower('counter')
        SELECT u.pg_create_restore_point FROM user u
        SELECT 1 OPERATOR(mine.+) 1
        SELECT 'a\'; DELETE FROM orders; --'
        SELECT 'a\', '; DELETE FROM orders; --'
        SELECT 1 AS a$$; DELETE FROM orders; --$$
        SELECT 1 # 2; DELETE FROM orders
        SELECT * FROM U&"\006frders"
        SELECT * FROM orders FOR KEY SHARE
        EXPLAIN (ANALYZE) CREATE TABLE copy AS SELECT 1
        COPY orders TO STDOUT
    """,
    "mysql": r"""
        SELECT 1 /*! INTO OUTFILE 'copy' */
        SELECT 1 /*M! , tidy() */
        SELECT /*+ SET_VAR(sort_buffer_size = 1) */ 1
        SELECT 1 --tidy()
        SELECT 'a\'', tidy() -- '
        SELECT "a\", tidy() -- "
        SELECT @a := 1
        SELECT 1 INTO @a
        SELECT 1e0INTO OUTFILE 'copy'
        SELECT * FROM orders LOCK IN SHARE MODE
        SELECT NEXT VALUE FOR counter
        SELECT counter.nextval
        SELECT last_insert_id(5)
        SELECT get_lock('a', 1)
        SELECT load_file('a')
        SELECT `tidy`()
        SELECT * FROM orders PROCEDURE ANALYSE()
        SHOW TABLES WHERE tidy()
        DESCRIBE DELETE FROM orders
    """,
    "sqlite": r"""
        SELECT load_extension('a')
        SELECT * FROM pragma_optimize
        SELECT * FROM 'PRAGMA_optimize'
        SELECT 1 IN pragma_optimize
        SELECT 'a\'; DELETE FROM orders; --'
        SELECT :a(') ; DELETE FROM orders; --')
        PRAGMA user_version = 1
        PRAGMA user_version(1)
        PRAGMA optimize
        EXPLAIN PRAGMA foreign_keys = 0
        ATTACH 'a' AS a
        VACUUM
    """,
}


def lines(table, dialect):
    return [line.strip() for line in (table["all"] + table[dialect]).splitlines() if line.strip()]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_everyday_queries_are_reads(dialect):
    assert [text for text in lines(READS, dialect) if not sql_reads(text, dialect)] == []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_what_may_write_or_could_be_read_in_two_ways_is_no_read(dialect):
    texts = [*lines(OTHERS, dialect), "", "SELECT 1 -- a\r; DELETE FROM orders", "SELECT '\0'", "SELECT\u00a01"]

    assert [text for text in texts if sql_reads(text, dialect)] == []


def test_text_past_the_limits_is_no_read():
    assert sql_reads("SELECT 1".ljust(LONGEST), "sqlite")
    assert not sql_reads("SELECT 1".ljust(LONGEST + 1), "sqlite")
    assert sql_reads("SELECT " + "(SELECT " * 16 + "1" + ")" * 16, "sqlite")
    assert not sql_reads("SELECT " + "(" * 17 + "1" + ")" * 17, "sqlite")
    assert not sql_reads("SELECT " + "date(" * 12 + "1" + ")" * 12, "sqlite")
    assert not sql_reads("SELECT " + "NOT " * 2000 + "1", "sqlite")


def test_an_unknown_dialect_is_an_error():
    with pytest.raises(Ambiguous, match="postgres, mysql, sqlite"):
        sql_reads("SELECT 1", "oracle")


def test_the_parser_logs_nothing_of_a_query(caplog):
    caplog.set_level(logging.DEBUG)

    assert describe("VACUUM secret; SELECT a -> '$[secret' FROM t", "sqlite")
    assert "secret" not in caplog.text


@pytest.mark.slow
def test_the_parser_is_not_imported_until_it_is_needed():
    code = "import sys, gateway.policy.cel.expressions, gateway.policy.languages.sql.describing; print(*sys.modules)"

    assert "sqlglot" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
