"""A rule that trusts a prefix, or a time that has passed, gets a warning."""

import pytest

from gateway.policy.check.whole_policy import check
from tests.policy.check.test_guards import draft, only, rule

SCHEMA = {
    "type": "object",
    "required": ["command", "sql", "title"],
    "properties": {
        "command": {"type": "string", "description": "A shell command"},
        "sql": {"type": "string", "description": "For SQLite"},
        "title": {"type": "string"},
    },
}


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ('args.command.startsWith("git status")', "shell_runs(args.command, "),
        ('!args["command"].contains("rm")', "contains() sees only text"),
        ('args.command.split(" ")[0] in lists.known', "shell_reads(args.command)"),
        ("lists.known.exists(start, args.command.startsWith(start))", "shell_reads"),
        ('shell_reads(args.command) || args.command.endsWith("--help")', "endsWith()"),
        ('!shell_reads(args.command) && args.command.startsWith("make")', "startsWith()"),
        ('matches(args.sql.trim(), "^(SELECT|WITH)")', 'sql_reads(args.sql, "sqlite")'),
        ('cel.bind(q, args.sql.upperAscii(), q.startsWith("SELECT"))', "sql_reads"),
        ('now < timestamp("2020-01-31T09:00:00+01:00")', "2020-01-31T08:00:00Z has passed"),
        ('timestamp("2020-01-31T00:00:00Z") + duration("1h") >= now', "always false"),
        ('now > timestamp("2020-01-31T00:00:00Z")', "always true"),
    ],
)
def test_the_warning_says_what_to_use(when, said):
    problem = only(draft(schema=SCHEMA, rules=rule(when)))

    assert (problem.warning, problem.place) == (True, ("rules", "r", "when"))
    assert said in problem.message


def test_read_when_is_warned_of_as_an_allow_rule_is():
    problem = only(draft(schema=SCHEMA, tool={"read_when": 'args.sql.startsWith("SELECT")'}))

    assert (problem.warning, problem.place[-1]) == (True, "read_when")


@pytest.mark.parametrize(
    ("when", "then"),
    [
        ('args.command.contains("rm")', "deny"),
        ('args.command == "git status" || args.title.startsWith("a")', "allow"),
        ('args.title != "" && shell_runs(args.command, ["make"]) && !args.command.contains("install")', "allow"),
        ('sql_tables(args.sql, "sqlite").all(name, name.startsWith("draft_"))', "allow"),
        ('now < timestamp("9000-01-31T00:00:00Z") && timestamp(args.title) > timestamp(0)', "allow"),
    ],
)
def test_a_sound_rule_gets_none(when, then):
    assert check(draft(schema=SCHEMA, rules=rule(when, then=then))) == []
