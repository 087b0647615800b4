"""The recipes in the docs, run as they are printed."""

import json
import re
from pathlib import Path

import pytest

from gateway.web.roles import viewer_of

PAGE = (Path(__file__).parent.parent / "docs" / "recipes.md").read_text()
RECIPES = dict(re.findall(r"^## (.*?)\n.*?```yaml\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))
TEXT, TEXTS = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
US, THEM = "a@example.com", "b@evil-example.com"

# For each recipe: its server, its tool, the tool's arguments (the first is required), and calls with their verdicts.
CASES = {
    "A shell whose reads run at once": (
        "box",
        "shell",
        {"command": TEXT, "env": TEXT},
        [
            ({"command": "git status"}, "allow"),
            ({"command": "git status && touch x"}, "ask"),
            ({"command": "grep -r x /srv/other"}, "ask"),
            ({"command": "ls", "env": "PATH=."}, "ask"),
        ],
    ),
    "Tests that run unattended": (
        "box",
        "shell",
        {"command": TEXT},
        [({"command": "pytest -q tests"}, "allow"), ({"command": "pytest; touch x"}, "ask")],
    ),
    "A database whose queries run at once": (
        "db",
        "query",
        {"sql": TEXT},
        [
            ({"sql": "SELECT count(*) FROM orders"}, "allow"),
            ({"sql": "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone"}, "ask"),
        ],
    ),
    "A folder that an agent may write unattended": (
        "files",
        "write_file",
        {"path": TEXT},
        [
            ({"path": "/srv/notes/drafts/a.md"}, "allow"),
            ({"path": "/srv/notes/drafts-private/a.md"}, "ask"),
            ({"path": "/srv/notes/drafts/../a.md"}, "deny"),
            ({"path": "/srv/notes/drafts/a\0/../../b"}, "deny"),
        ],
    ),
    "Mail to colleagues only": (
        "mail",
        "send_mail",
        {"to": TEXT, "cc": TEXTS, "bcc": TEXTS},
        [
            ({"to": US, "cc": ["Colleague <c@EXAMPLE.com>"]}, "allow"),
            ({"to": US, "bcc": [THEM]}, "deny"),
            ({"to": f"{THEM}, {US}"}, "deny"),
            ({"to": f"{US} <{THEM}>"}, "deny"),
        ],
    ),
    "A daily spending cap": (
        "bank",
        "pay",
        {"amount": {"type": "number"}},
        [
            ({"amount": 101}, "ask"),
            ({"amount": -5}, "deny"),
            ({"amount": 100}, "allow"),
            ({"amount": 99.9}, "allow"),
            ({"amount": 50.2}, "deny"),
            ({"amount": 50.1}, "allow"),
        ],
    ),
    "A tracker whose owner and status cannot be set": (
        "tracker",
        "update_issue",
        {"id": TEXT, "assignee": TEXT, "fields": {"type": "object", "properties": {"title": TEXT, "status": TEXT}}},
        [
            ({"id": "1", "fields": {"title": "New"}}, "allow"),
            ({"id": "1", "assignee": "someone"}, "deny"),
            ({"id": "1", "fields": {"status": "done"}}, "deny"),
        ],
    ),
}


# Here each call also has its person. One that asks has, in place of its verdict, the only person who can approve it.
PEOPLE = {"dev": ["staff"], "sre": ["staff", "sre"], "lead": ["approvers"], "dba": ["dba"]}
CASES_WITH_PEOPLE = {
    "Only SREs may restart": (
        "ops",
        "restart",
        {"service": TEXT},
        [("dev", {"service": "a"}, "deny"), (None, {"service": "a"}, "deny"), ("sre", {"service": "a"}, "lead")],
    ),
    "An UPDATE goes to the DBAs": (
        "db",
        "query",
        {"sql": TEXT},
        [("dev", {"sql": "SELECT 1"}, "allow"), ("dev", {"sql": "UPDATE orders SET paid = true"}, "dba")],
    ),
    "I confirm my own commits": (
        "git",
        "git_commit",
        {"message": TEXT},
        [("dev", {"message": "a"}, "dev"), ("sre", {"message": "b"}, "sre"), (None, {"message": "c"}, "deny")],
    ),
}


def apply(site, title, server, tool, properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    servers = {server: site.recorder(server, [{"name": tool, "inputSchema": schema}])}
    path = site.folder / "recipe.yaml"
    path.write_text(f"{RECIPES[title]}servers: {json.dumps(servers)}\n")
    site.command("policy", "apply", path)


@pytest.mark.parametrize("title", sorted(RECIPES.keys() - CASES_WITH_PEOPLE.keys() | CASES.keys()))
def test_a_recipe_does_what_its_page_says(site, title):
    server, tool, properties, calls = CASES[title]
    apply(site, title, server, tool, properties)
    caller = site.caller("assistant")
    assert [(arguments, caller.call(tool, **arguments).verdict) for arguments, _ in calls] == calls
    assert [call["arguments"] for call in site.received(server)] == [a for a, verdict in calls if verdict == "allow"]


@pytest.mark.parametrize("title", CASES_WITH_PEOPLE)
def test_a_recipe_about_people_does_what_its_page_says(site, title):
    server, tool, properties, calls = CASES_WITH_PEOPLE[title]
    apply(site, title, server, tool, properties)
    users = {name: site.user(name, *groups) for name, groups in PEOPLE.items()}
    for person, arguments, expected in calls:
        caller = site.caller(key=site.key("assistant", person=users.get(person)))
        answer = caller.call(tool, **arguments)
        assert answer.verdict == ("ask" if expected in users else expected)
        if expected in users:
            assert [name for name, user in users.items() if viewer_of(user).to_decide] == [expected]
            site.vote(answer.approval, users[expected])
            assert caller.wait(answer.approval).verdict == "allow"
    assert [call["arguments"] for call in site.received(server)] == [a for _, a, verdict in calls if verdict != "deny"]
