"""What is judged a read runs in a read-only transaction. The servers decide, and the generator knows nothing."""

import sqlite3
from collections import Counter
from contextlib import closing
from random import Random

import psycopg
import pytest

from gateway.policy.languages.sql.reads import sql_reads
from tests.database.conftest import postgresql_server, postgresql_url  # noqa: F401
from tests.policy.languages.sql.generating import generated

TEXTS = 1000
ORDERS = "CREATE TABLE orders (id integer, total integer, note text); INSERT INTO orders VALUES (1, 2, 'a');"
TIDY = "RETURNS integer LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'"


def compare(dialect, outcome_of):
    random = Random(1)
    texts = [generated(dialect, random) for _ in range(TEXTS)]
    found = [(text, sql_reads(text, dialect), outcome_of(text)) for text in texts]
    counts = Counter((read, outcome) for _, read, outcome in found)

    assert [text for text, read, outcome in found if read and outcome == "writes"] == []
    # Neither side of the line is empty, and few reads pass only for being nonsense.
    assert min(counts[True, "runs"], counts[False, "writes"]) > TEXTS / 8, counts
    assert counts[True, "fails"] < counts[True, "runs"] / 10, counts


@pytest.mark.slow
def test_sqlite_runs_each_read_with_writing_switched_off():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.executescript(f"{ORDERS} PRAGMA query_only = ON")
        database.create_function("tidy", 0, lambda: database.execute("DELETE FROM orders"))

        def outcome_of(text):
            try:
                database.executescript(f"BEGIN; {text}")
            except sqlite3.Error as error:
                return "writes" if "readonly" in str(error) or "user-defined" in str(error) else "fails"
            finally:
                database.rollback()
            return "runs"

        compare("sqlite", outcome_of)


@pytest.mark.slow
def test_postgresql_runs_each_read_in_a_read_only_transaction(postgresql_url):  # noqa: F811
    with psycopg.connect(postgresql_url, prepare_threshold=None) as database:
        database.execute(f"{ORDERS} CREATE SEQUENCE counter; CREATE SCHEMA mine")
        database.execute(f"CREATE FUNCTION tidy() {TIDY}; CREATE FUNCTION mine.abs(integer) {TIDY}")
        database.commit()
        database.read_only = True

        def outcome_of(text):
            outcomes = set()
            for conforming in ("off", "on"):
                try:
                    database.execute(f"SET LOCAL standard_conforming_strings = {conforming}")
                    database.execute(text)
                    outcomes.add("runs")
                except psycopg.Error as error:
                    outcomes.add("writes" if isinstance(error, psycopg.errors.ReadOnlySqlTransaction) else "fails")
                database.rollback()
            return max(outcomes, key=("fails", "runs", "writes").index)

        compare("postgres", outcome_of)
