"""Globs and servers select what a guard covers, and are checked as names are."""

import pytest

from gateway.policy.check.whole_policy import check
from gateway.policy.compiled import compile_policy
from gateway.policy.controls.resources import resources_as_tools
from gateway.policy.written.specs import Snapshot
from tests.policy.examples import decision, snapshot

READ = {"mode": "read", "scopes": ["read:issue"]}
TOOLS = {name: {"server": "jira"} | READ for name in ("jira_delete_issue", "jira_delete_link", "jira_get", "jira.x")}
GUARDS = {"rules": {"then": "deny"}, "budgets": {"limit": 0}, "preconditions": {"after": "issue"}}


def draft(section="rules", *, jira=None, schemas=None, **guard):
    servers = {"jira": {"url": "https://jira.example"} | (jira or {}), "idle": {"url": "https://idle.example"}}
    document = snapshot(servers=servers, tools=TOOLS, agent={"scopes": ["read:issue"]}).model_dump(mode="json")
    for name, properties in (schemas or {}).items():
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        document["pins"][name]["definition"]["inputSchema"] = schema
    return Snapshot.model_validate(document | {section: {"g": GUARDS[section] | guard}})


@pytest.mark.parametrize("section", GUARDS)
@pytest.mark.parametrize(
    ("selectors", "denied"),
    [
        ({"tools": ["jira_delete_*"]}, {"jira_delete_issue", "jira_delete_link"}),
        ({"tools": ["*_link", "jira_[gs]e?"]}, {"jira_delete_link", "jira_get"}),
        ({"tools": ["jira.*"]}, {"jira.x"}),
        ({"servers": ["jira"]}, set(TOOLS)),
        ({"servers": ["j*"], "tools": ["jira_get"]}, set(TOOLS)),
    ],
)
def test_a_guard_covers_just_what_its_globs_and_servers_match(section, selectors, denied):
    stored = draft(section, **selectors)
    policy = compile_policy(stored)
    assert {name for name in policy.tools if decision(policy, tool=name).verdict == "deny"} == denied
    assert check(stored) == []


@pytest.mark.parametrize(
    ("selectors", "said", "warning"),
    [
        ({"tools": ["jira_get", "jira_remove_*"]}, "jira_remove_* matches none of the tools", False),
        ({"tools": ["JIRA_*"]}, "matches none", False),
        ({"tools": ["delete*"]}, "matches none", False),
        ({"tools": ["jira_[get"]}, "matches none", False),
        ({"servers": ["jria"]}, "There is no server named jria. Did you mean jira?", False),
        ({"servers": ["db_*"]}, "db_* matches none of the servers", False),
        ({"servers": ["jira", "idle"]}, "idle covers no tool", True),
    ],
)
def test_a_glob_or_server_that_matches_nothing_is_reported(selectors, said, warning):
    (problem,) = check(draft(**selectors))
    assert (said in problem.message, problem.warning) == (True, warning)


def test_a_scope_is_never_a_glob():
    with pytest.raises(ValueError, match="no wildcards"):
        snapshot(agent={"scopes": ["read:*"]})


@pytest.mark.parametrize(
    ("link", "said"),
    [
        ({"id": {"type": "string"}}, "In jira_delete_link, args.id is of type string"),
        ({"key": {"type": "integer"}}, "A call of jira_delete_link can leave out args.id"),
        ({"id": {"type": ["integer", "null"]}}, "A call of jira_delete_link can send null"),
    ],
)
def test_an_expression_is_checked_against_each_tool_that_matches(link, said):
    schemas = {"jira_delete_issue": {"id": {"type": "integer"}}, "jira_delete_link": link}
    (problem,) = check(draft(tools=["jira_delete_*"], when="args.id > 5", schemas=schemas))
    assert said in problem.message


@pytest.mark.parametrize(
    ("selectors", "covered"),
    [({"servers": ["jira"]}, True), ({"servers": ["tracker"]}, False), ({"tools": ["*", "jira*"]}, False)],
)
def test_only_its_server_selects_a_request_for_resources(selectors, covered):
    policy = compile_policy(draft(jira={"resources": {"scopes": ["read:issue"]}}, **selectors))
    assert resources_as_tools(policy).guards["jira:resources/read"].any == covered


def test_an_expression_on_a_server_is_checked_against_its_resources_too():
    def problems(when):
        return check(draft(jira={"resources": {"scopes": ["read:issue"]}}, servers=["jira"], when=when))

    assert problems('has(args.uri) && args.uri == "a"') == []
    assert any("resources and prompts of jira" in problem.message for problem in problems('args.title == "a"'))
