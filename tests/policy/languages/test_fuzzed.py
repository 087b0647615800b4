"""Any text gets an answer or `Ambiguous` from the shell and SQL functions, and they agree. No text is run."""

from contextlib import suppress

from gateway.policy.cel.functions import Ambiguous
from gateway.policy.languages.shell import describing as shell
from gateway.policy.languages.shell.functions import shell_commands, shell_reads, shell_runs
from gateway.policy.languages.shell.prefixes import needs
from gateway.policy.languages.sql import describing as sql
from gateway.policy.languages.sql.reads import sql_reads
from gateway.policy.languages.sql.tables import sql_tables
from gateway.policy.languages.sql.tokens import DIALECTS
from tests.policy.languages.shell import test_commands, test_describing, test_reads
from tests.policy.languages.sql import test_reads as sql_examples
from tests.policy.languages.sql.generating import generated
from tests.rig.fuzzing import TIMES, Fuzzer

FOLDERS = test_reads.FOLDERS
SHELL_WORDS = """
    git find xargs env sudo python3 sed awk rm cd timeout npm make mv bash printf tee curl
    -m -i -c -e -C -I -n -exec {} \\; + -- - run a=b .. ../ /a * [a '' | && || ; > >> < 2>&1 $( ) ` <<E
"""
SQL_WORDS = """
    SELECT FROM WHERE WITH AS JOIN ON UNION VALUES TABLE INTO INSERT UPDATE SET DELETE DROP ALTER CREATE TRUNCATE MERGE
    GRANT EXPLAIN ANALYZE PRAGMA SHOW NOT CASE WHEN END IN ARRAY[ CAST( INTERVAL LATERAL USING RETURNING
    f( a. :: -> $$ /* */
"""


def pieces(words):
    return [*words.split(), *(f" {word} " for word in words.split())]


def test_any_shell_text_gets_an_answer_and_an_offered_prefix_covers_it():
    fuzzer = Fuzzer(pieces(SHELL_WORDS))
    examples = [*test_reads.INSIDE, *test_reads.OUTSIDE, *test_reads.NOT_READS]
    examples += [*test_describing.PHRASES, *test_commands.NAMES]
    for _ in range(600 * TIMES):
        with fuzzer.trying(text := fuzzer.text(fuzzer.choice(examples))):
            assert shell.describe(text)
            reads, prefixes = shell_reads(text), needs(text, FOLDERS).prefixes
            assert reads or not shell_reads(text, FOLDERS)
            assert not prefixes or shell_runs(text, prefixes, FOLDERS)
            fuzzer.ends["read" if reads else "offered" if prefixes else "other"] += 1
            with suppress(Ambiguous):
                assert shell_commands(text)
            with suppress(Ambiguous):
                shell_runs("git status", [text])
    fuzzer.check("read", "offered", "other")


def test_any_sql_gets_an_answer_and_no_read_is_described_as_alarming():
    fuzzer = Fuzzer(pieces(SQL_WORDS))
    tables = [*sql_examples.READS.values(), *sql_examples.OTHERS.values()]
    examples = [line.strip() for table in tables for line in table.strip().splitlines()]
    for _ in range(600 * TIMES):
        example = fuzzer.choice([fuzzer.choice(examples), generated(fuzzer.choice(["postgres", "sqlite"]), fuzzer)])
        text, dialect = fuzzer.text(example), fuzzer.choice(DIALECTS)
        with fuzzer.trying((dialect, text)):
            described, reads = sql.describe(text, dialect), sql_reads(text, dialect)
            assert described and not (reads and any(each.alarming for each in described))
            fuzzer.ends["read" if reads else "other"] += 1
            with suppress(Ambiguous):
                fuzzer.ends["with tables"] += bool(sql_tables(text, dialect))
    fuzzer.check("read", "other", "with tables")
