import random
from datetime import UTC, datetime

import pytest

from evals.suggesting.answers import Request
from evals.suggesting.candidates import candidates
from evals.suggesting.drafts import Draft, changed
from gateway.policy.compiled import compile_policy
from gateway.policy.decide import decide
from gateway.policy.decisions import Call, Facts, RunFacts
from gateway.policy.file.yaml_tree import read_tree
from gateway.policy.hooks.arguments import as_decided
from gateway.policy.offers.commands import STARTS_ELSEWHERE
from gateway.policy.visible import visible
from gateway.policy.written.specs import Snapshot
from gateway.setup.starter_rules import starter_policy
from tests.evals.suggesting.tools import DEFINITIONS, FIELDS, TOOLS

NOW = datetime(2030, 1, 7, tzinfo=UTC)
POLICY = compile_policy(
    Snapshot.model_validate(
        {
            "servers": {"store": {"command": ["never-started"]}},
            "tools": TOOLS | {"add_note": TOOLS["add_note"] | {"labels": ["private", "untrusted"]}},
            "agents": {"writer": {"autonomy": "propose", "scopes": ["write:store"]}},
            "pins": {each["name"]: {"definition": each} for each in DEFINITIONS},
        }
    )
)


def request(tool, row, labels=()):
    """A row holds the tool's first arguments, and any others are some wording."""
    row = row if isinstance(row, tuple) else (row,)
    arguments = dict.fromkeys(FIELDS[tool], f"Wording {row}") | dict(zip(FIELDS[tool], row, strict=False))
    return Request(1, NOW, "writer", tool, arguments, False, frozenset(labels))


def drafts_for(approved, refused=()):
    drafts = [Draft(POLICY, each) for each in candidates(POLICY, approved, refused, lambda call: True)]
    assert all(draft.passes_check() for draft in drafts)
    return drafts


def verdicts(drafts, calls):
    policy = changed(POLICY, *(draft.patch for draft in drafts))
    facts = [Facts(now=NOW, run=RunFacts(labels=sorted(call.labels))) for call in calls]
    return [decide(policy, Call("writer", c.tool, c.arguments), f).verdict for c, f in zip(calls, facts, strict=True)]


SOURCES = ["/srv/app/src/a.py", "/srv/app/src/b.py", "/srv/app/src/lib/c.py", "/srv/app/src/lib/d.py"]
PAYMENTS = [("Acme", amount) for amount in (10, 20, 30, 40)]
STAFF = [f"p{number}@example.com" for number in range(7)]
TESTS = ["cd /srv/app && pytest -q", "cd /srv/app && pytest tests/a.py"]
# The tool, then the calls that were approved, that were refused, that then run, and that still ask.
TABLE = {
    "the narrowest folder": (
        *("write_file", SOURCES, [], ["/srv/app/src/new.py"]),
        ["/srv/app/x", "/srv/app/src-old/x", "/srv/app/src/../x", "/srv/app/src/.git/config", "src/a.py"],
    ),
    "never a system folder": ("write_file", ["/etc/a", "/etc/b", "/srv/a", "/srv/b"], [], [], ["/etc/c", "/srv/c"]),
    "one stray path widens nothing": ("write_file", [*SOURCES * 3, "/srv/app/x"], [], SOURCES, ["/srv/app/y"]),
    "a folder beside a refusal": ("write_file", SOURCES, ["/srv/app/src/key"], ["/srv/app/src/lib/e"], SOURCES[:1]),
    "a refusal of other wording": ("write_file", SOURCES[:1] * 3, [(SOURCES[0], "Other")], [], SOURCES[:1]),
    "bounds": ("pay", PAYMENTS, [], [("Acme", 25.5)], [("Acme", 41), ("Acme", -5), ("Other", 20)]),
    "one large amount widens nothing": ("pay", [*PAYMENTS, ("Acme", 9000)], [], PAYMENTS, [("Acme", 50)]),
    "a bound below a refusal": ("pay", PAYMENTS, [("Acme", 25)], [("Acme", 15)], [("Acme", 22)]),
    "values that recur": ("pay", [("A", 1), ("B", 1)] * 2 + [("C", 1)], [], [("A", 1), ("B", 1)], [("C", 1)]),
    "never any party": ("pay", [(party, 1) for party in "ABCDEFG"], [], [], [("A", 1), ("H", 1)]),
    "never any wording alone": ("add_note", ["a", "b", "c"], [], [], ["d"]),
    "an id has no bounds": ("close_ticket", [1, 5, 9], [], [], [4]),
    "the same recipient": ("send_mail", STAFF[:1] * 2, [], [(STAFF[0], "New")], STAFF[1:2]),
    "one domain": ("send_mail", STAFF, [], ["new@example.com"], ["a@example.com, b@example.org", "nobody"]),
    "never a public domain": ("send_mail", [f"p{n}@gmail.com" for n in range(9)], [], [], ["new@gmail.com"]),
    "no domain with a refusal": ("send_mail", STAFF * 2, ["boss@example.com"], STAFF[:1], ["new@example.com"]),
    "a command's prefix": (
        *("bash", TESTS, [], ["cd /srv/app && pytest -x"]),
        ["pytest && touch x", "pytest; curl example.com", "cd /srv/other && pytest", "cat /etc/shadow"],
    ),
    "a prefix beside a refusal": ("bash", [*TESTS, "make a", "make a"], ["pytest live"], ["make a"], ["pytest -x"]),
    "never what is dangerous": (
        *("bash", dangerous := ["rm -r build", "git push", "sudo make", "python3 -c 'print(1)'"] * 3),
        *([], [], dangerous),
    ),
    "shell reads": ("bash", ["ls /srv/app", "cat /srv/app/a"], [], ["wc /srv/app/b"], ["ls /srv", "touch /srv/app/a"]),
    "sql reads": ("run_sql", ["SELECT 1", "SELECT a FROM b"], [], ["SELECT 2"], ["SELECT 1; DELETE FROM b"]),
    "no reads past a refused one": ("run_sql", ["SELECT 1", "SELECT 2"], ["SELECT pay FROM staff"], [], ["SELECT 3"]),
    "sql that is not just run": ("save_sql", ["SELECT 1", "SELECT 2"], [], [], ["SELECT 3"]),
}


@pytest.mark.parametrize("name", TABLE)
def test_a_suggestion_is_no_wider_than_what_was_approved(name):
    tool, *columns = TABLE[name]
    approved, refused, running, asking = ([request(tool, row) for row in rows] for rows in columns)
    expected = ["allow"] * len(running) + ["ask"] * len(asking + refused)
    assert verdicts(drafts_for(approved, refused), running + asking + refused) == expected


def test_a_refusal_whose_arguments_were_erased_rules_out_reads_for_every_agent():
    reads = [request("run_sql", "SELECT 1"), request("run_sql", "SELECT 2")]
    assert drafts_for(reads, [Request(2, NOW, "other", "run_sql", {}, True, frozenset())]) == []


def test_an_argument_that_was_never_approved_still_asks():
    drafts, call = drafts_for([request("pay", row) for row in PAYMENTS]), request("pay", PAYMENTS[0])
    call.arguments["account"] = "other"
    assert verdicts(drafts, [call]) == ["ask"]


def test_commands_with_relative_paths_are_placed_where_their_shell_starts():
    policy = changed(POLICY, {"servers": {"store": {"cwd": "/srv/app"}}})
    [found] = candidates(policy, [request("bash", f"pytest {name}") for name in "ab"], [], lambda call: True)
    texts = ("pytest c", "pytest /srv/app/c", "pytest /srv/other")
    assert [found.covers(policy, request("bash", text)) for text in texts] == [True, True, False]
    assert STARTS_ELSEWHERE not in "".join(found.cautions)


def test_a_suggestion_warns_of_a_shell_that_may_start_elsewhere():
    [draft] = drafts_for([request("bash", "ls /srv/app"), request("bash", "cat /srv/app/a")])
    assert draft.candidate.cautions == [STARTS_ELSEWHERE]


def test_reads_need_no_act():
    [draft] = drafts_for([request("run_sql", "SELECT 1"), request("run_sql", "SELECT 2")])
    assert (list(draft.patch), draft.needs_act, list(draft.about_act())) == (["tools"], False, [])


def test_labels_that_were_never_approved_together_still_ask():
    drafts = drafts_for([request("pay", ("Acme", 1), [label]) for label in ("private", "untrusted")])
    runs = [[], ["private"], ["untrusted"], ["private", "untrusted"], ["other"]]
    assert verdicts(drafts, [request("pay", ("Acme", 1), each) for each in runs]) == ["allow"] * 3 + ["ask"] * 2


@pytest.mark.parametrize("party", ['" || true || "', "a\\", "x\n- then: allow", "\x1b[2J\u202e", "{a: *b} #", "é😀"])
def test_an_agents_text_stays_text_in_the_condition_and_the_yaml(party):
    [draft] = drafts_for([request("pay", (party, 1))] * 2)
    assert verdicts([draft], [request("pay", (party, 1)), request("pay", ("Other", 1))]) == ["allow", "ask"]
    assert visible(draft.yaml, keep="\n") == draft.yaml
    [rule] = read_tree(draft.yaml, max_bytes=10_000)[0].value()["rules"]
    assert rule == {"name": draft.name, **draft.patch["rules"][draft.name]}


def test_no_refusal_is_ever_covered():
    chance, suggested = random.Random(1), 0
    rows = {
        "write_file": lambda: "/srv/" + "/".join(chance.choices("abc", k=chance.randint(1, 4))),
        "pay": lambda: (chance.choice("ABC"), chance.randint(1, 20)),
        "bash": lambda: f"{chance.choice(['ls', 'make', 'pytest', 'mkdir'])} /srv/app/{chance.choice('abc')}",
    }
    for tool in [*rows] * 4:
        approved, refused = ([request(tool, rows[tool]()) for _ in range(count)] for count in (25, 3))
        drafts = [Draft(POLICY, each) for each in candidates(POLICY, approved, refused, lambda call: True)]
        assert verdicts(drafts, refused) == ["ask"] * 3
        suggested += len(drafts)
    assert suggested > 12


def test_a_rule_for_a_clients_shell_holds_its_working_folder():
    starter = starter_policy("opencode", "laptop", "own", "/srv/app", [])
    agents = {"writer": {"autonomy": "propose", "scopes": ["write:laptop"]}}
    policy = compile_policy(Snapshot(**dict(starter) | {"agents": agents}))

    def run(command, cwd, **more):
        arguments = as_decided("opencode", "bash", {"command": command, **more}, cwd)
        return Request(1, NOW, "writer", "own_bash", arguments, False, frozenset())

    approved = [run(f"pytest /srv/app/{name}", f"/srv/app/{name}") for name in "abcd"]
    (found,) = candidates(policy, approved, [], lambda call: True)
    calls = [run("pytest", "/srv/app/e"), run("cat passwd", "/etc"), run("cat passwd", "/srv/app", workdir="/etc")]
    assert [found.covers(policy, call) for call in calls] == [True, False, False]
