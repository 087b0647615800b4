"""A literal that can never work is found without a call."""

import pytest

from gateway.policy.cel.expressions import Expression
from gateway.policy.cel.literals import impossible_literals
from gateway.policy.check.whole_policy import check
from tests.policy.check.test_guards import draft, only, rule

LISTS = {"good": ("^a", "b$"), "bad": ("^a", "(?<=b)")}


def faults(source):
    return [fault.message for fault in impossible_literals(Expression(source), LISTS)]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ('args.a.matches("^(?!ok)")', 'matches() always fails with "^(?!ok)". Write an RE2'),
        (r'matches(args.a, r"(a)\1")', "RE2"),
        ('args.a.matches("[a" + "b")', '"[ab"'),
        ('["a", "b("].exists(p, args.a.matches(p))', '"b("'),
        ("lists.bad.exists(p, args.a.matches(p))", '"(?<=b)"'),
        ('cel.bind(p, "*", args.a.matches(p))', '"*"'),
        ('args.l.map(x, x.matches("(")) == []', '"("'),
        ('now - timestamp(args.a) < duration("1d")', "There are no days"),
        ('now < timestamp("2030-01-31")', "Write a time"),
        ('now < timestamp("2030-01-31T00:00:00Z") + duration("soon")', 'duration() always fails with "soon"'),
        ('now.getHours("Europe/Pariss") < 9', "time zone"),
        ('now.getDayOfWeek("PST") == 0', "time zone"),
        ('args.a > int("x")', 'int() always fails with "x"'),
        ('args.a > double("1,5")', "double()"),
        ("args.a > uint(-1)", "uint()"),
        ("args.a > 9223372036854775807 + 1", "The operator +"),
        ("args.a / 0 > 1", "The operator /"),
        ("args.a % 0u == 1u", "The operator %"),
        ("args.l[-1] == 1", "The operator []"),
        ("args.a == [1, 2].map(x, x)[2]", "The operator []"),
        ('args.a.substring(-1) == ""', "substring()"),
        ('"%s %s".format([args.a]) == ""', "format()"),
        ('under(args.a, "notes")', "absolute path"),
        ('under(args.a, "/srv/../etc")', "absolute path"),
        ('shell_reads(args.a, ["/srv", "project"])', "absolute folders"),
        ('shell_runs(args.a, ["make"], ["project"])', '["project"]'),
        ('shell_runs(args.a, ["make && make test"])', "plain words"),
        ('sql_reads(args.a, "postgresql")', 'The dialect is "postgres"'),
        ('"orders" in sql_tables(args.a, "")', "sql_tables() always fails"),
        ('in_domain(host(args.a), "*.example.com")', "in_domain()"),
        ('in_domain(host(args.a), "https://example.com")', "in_domain()"),
        ('args.a == domain("example.com")', "domain()"),
        ("values(args, [1]) == []", "names of arguments"),
        ('host(args.a) == "Example.com"', 'host() never gives "Example.com"'),
        ('host(args.a) in ["example.com", "example.com:80"]', '"example.com:80"'),
        ('"@example.com" in domains(args.a)', "domains() never gives"),
        ('args.a.lowerAscii() != "DROP"', "lowerAscii() never gives"),
    ],
)
def test_a_literal_that_cannot_work_is_named(source, said):
    (fault,) = faults(source)
    assert said in fault


@pytest.mark.parametrize(
    "source",
    [
        r'args.a.matches(r"(?i)^\w+\.pdf$") && args.a.matches(args.b) && lists.good.exists(p, args.a.matches(p))',
        '["("].exists(p, args.l.exists(p, args.a.matches(p)))',
        'now.getHours("Europe/Paris") < now.getHours("+02:00") && now > timestamp("2030-01-31T09:00:00Z")',
        'now - timestamp(args.a) < duration("1h30m") + duration("1s") && duration("1h").getHours() == args.a',
        'args.a / 0.0 > 1.0 && args.a % 2 == int("7") && args["a-b"][0].substring(0, 2) == "%d%%".format([args.a])',
        'under(args.a, "/") && under(args.a, "C:\\\\Notes") && in_domain(host(args.a), "München.example")',
        'host(args.a) in ["example.com", "localhost", "::1", "10.0.0.1"] && domain(args.a) != "example.com"',
        'args.a.lowerAscii() in {"drop": 1} && args.a.trim() == "" && args.a in [1, 2].filter(x, x > 1)',
        'args.?a.orValue(optional.none().orValue(1)) == 1 && type(args.a) == type("") && b"a" == bytes(args.a)',
    ],
)
def test_a_literal_that_can_work_is_left_alone(source):
    assert faults(source) == []


@pytest.mark.parametrize(
    "sections",
    [
        {"rules": rule('args.title.matches("(")')},
        {"budgets": {"b": {"limit": 1, "enforce_when": 'now.getHours("Mars") > 9'}}},
        {"preconditions": {"p": {"after": "issue", "require": {"ok": 'earlier.result.a.matches("(")'}}}},
        {"tool": {"remember": {"ids": 'result.ids.filter(id, id.matches("("))'}}},
    ],
)
def test_it_is_an_error_in_any_new_expression_and_a_warning_in_a_stored_one(sections):
    policy = draft(**sections)
    assert [problem.warning for problem in check(policy, previous=draft())] == [False]
    assert only(policy, previous=policy).warning


@pytest.mark.parametrize(
    "when", ['lists.known.exists(d, d.startsWith("/") && under(args.title, d))', 'host(args.title) in ["a.b", "C.d"]']
)
def test_it_is_only_a_warning_where_the_expression_can_still_work(when):
    assert only(draft(rules=rule(when))).warning
