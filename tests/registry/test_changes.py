import pytest
from django.core.management import CommandError
from django.db import connection

from gateway.models import Agent, ArgumentScope, PolicyVersion, Scope, Server, Tool
from gateway.policy.controls.credentials import ForbiddenScopeError
from gateway.policy.problems import PolicyError
from gateway.registry.changes import drift, governed_change
from gateway.registry.in_force import current_policy
from tests.policy.examples import decision

FORBIDDEN = "write:commitment"
Grant = Agent.scopes.through


def scope(name):
    return Scope.objects.get_or_create(name=name)[0]


def agent(name):
    return Agent.objects.get(name=name)


def grant_in_bulk(name, scope_name):
    Grant.objects.bulk_create([Grant(agent=agent(name), scope=scope(scope_name))])


def grant_by_sql(name, scope_name):
    values = [agent(name).id, scope(scope_name).id]
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO gateway_agent_scopes (agent_id, scope_id) VALUES (%s, %s)", values)


def grant_by_renaming(_, scope_name):
    Scope.objects.filter(name="write:store").update(name=scope_name)


def test_a_change_makes_one_version_and_one_entry_even_when_nested(site):
    site.apply()
    with governed_change("ann", "Lower clearances") as change:
        Agent.objects.filter(name="reader").update(clearance=1)
        with governed_change("ann"):
            Agent.objects.filter(name="writer").update(clearance=1)
    entry = site.entries(kind="policy")[-1]
    assert (change.version, PolicyVersion.objects.count()) == (2, 2)
    assert (entry["actor"], entry["changed"]) == ("ann", ["agents.reader", "agents.writer"])
    assert decision(current_policy(), agent="reader", tool="echo").reason == "clearance"


@pytest.mark.parametrize("tier", [9, 2.5, "high", b"\x03\x01"], ids=repr)
def test_a_number_spoiled_from_outside_is_drift_that_stops_no_other_change(site, tier):
    site.apply()
    with connection.cursor() as cursor:
        # Only SQLite stores a value of any type in any column.
        cursor.execute(
            "UPDATE gateway_tool SET tier = %s WHERE name = 'echo'", [tier if connection.vendor == "sqlite" else 9]
        )
    with governed_change("ann") as change:
        Agent.objects.filter(name="reader").update(clearance=1)
    assert (change.version, drift()) == (2, [("tools", "echo")])


@pytest.mark.parametrize("text", ['["a"]', "null", "7", 'a "b" \\u0041 \n\t é 😀 %s'])
def test_a_rows_text_is_read_as_the_text_that_it_is(site, text):
    site.apply(rules=[{"name": "never", "when": "true", "then": "deny", "message": text}])
    assert (current_policy().snapshot.rules["never"].message, drift()) == (text, [])


def test_an_invalid_change_is_rolled_back_whole(site):
    site.apply()
    with pytest.raises(PolicyError, match="Raise its autonomy"), governed_change("ann"):
        Tool.objects.update(tier=1)
        agent("reader").scopes.add(scope("write:store"))
    assert (current_policy().version, drift()) == (1, [])


def test_drift_grants_nothing_and_does_not_ride_along_with_the_next_change(site):
    site.apply()
    Tool.objects.filter(name="put").update(mode="read")
    assert drift() == [("tools", "put")]
    with governed_change("ann") as change:
        Tool.objects.filter(name="echo").update(tier=1)
    assert (change.version, drift()) == (2, [("tools", "put")])
    assert decision(current_policy(), {"key": "k", "value": 1}, agent="writer", tool="put").verdict == "ask"


def test_drift_takes_effect_when_a_person_adopts_it(site):
    site.apply()
    Tool.objects.filter(name="echo").update(tier=1)
    with governed_change("ann") as change:
        change.adopted.add(("tools", "echo"))
    assert (current_policy().tools["echo"].spec.tier, drift()) == (1, [])


def test_a_forbidden_scope_cannot_be_added_from_either_side(site):
    site.apply()
    with pytest.raises(ForbiddenScopeError), governed_change("ann"):
        agent("writer").scopes.add(scope(FORBIDDEN))
    with pytest.raises(ForbiddenScopeError), governed_change("ann"):
        scope(FORBIDDEN).agents.add(agent("writer"))
    assert not Grant.objects.filter(scope__name=FORBIDDEN).exists()


def test_a_policy_file_cannot_grant_a_forbidden_scope(site):
    with pytest.raises(CommandError, match=f"cannot hold {FORBIDDEN}"):
        site.apply(agents={"writer": {"scopes": [FORBIDDEN]}})
    assert (current_policy().version, Agent.objects.count()) == (0, 0)


@pytest.mark.parametrize("grant", [grant_in_bulk, grant_by_sql, grant_by_renaming])
def test_a_forbidden_grant_that_skips_the_models_is_refused_inside_a_change(site, grant):
    site.apply()
    with pytest.raises(PolicyError, match=f"cannot hold {FORBIDDEN}"), governed_change("ann"):
        grant("writer", FORBIDDEN)
    assert (current_policy().version, drift()) == (1, [])


@pytest.mark.parametrize("grant", [grant_in_bulk, grant_by_sql])
def test_a_forbidden_grant_from_outside_gives_nothing_and_the_next_snapshot_disables_its_holder(site, grant):
    site.apply(tools={"remove": {"scopes": [FORBIDDEN]}})
    grant("writer", FORBIDDEN)
    assert decision(current_policy(), {"key": "k"}, agent="writer", tool="remove").reason == "forbidden_scope"
    site.user("ada", "approvers")
    assert site.entries(kind="policy")[-1]["disabled"] == ["writer"]
    assert "writer" not in current_policy().agents
    assert not Grant.objects.filter(scope__name=FORBIDDEN).exists()


def test_a_second_name_does_not_free_a_forbidden_argument(site):
    site.apply(tools={"put": {"argument_scopes": {"value": FORBIDDEN}}})
    put = Tool.objects.get(name="put")
    with governed_change("ann"):
        alias = Tool.objects.create(
            name="save", remote_name="put", server=put.server, pinned=put.pinned, mode="read", active=True
        )
        alias.scopes.add(scope("read:store"))
    assert decision(current_policy(), {"key": "k"}, agent="reader", tool="save").verdict == "allow"
    assert decision(current_policy(), {"key": "k", "value": 1}, agent="reader", tool="save").reason == "argument_scope"


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda: ArgumentScope.objects.all().delete(), id="delete the scope"),
        pytest.param(lambda: ArgumentScope.objects.update(path="key"), id="move the scope"),
        pytest.param(lambda: Scope.objects.filter(name=FORBIDDEN).update(name="write:any"), id="rename the scope"),
        pytest.param(lambda: Tool.objects.filter(name="put").delete(), id="delete the tool"),
        pytest.param(lambda: Tool.objects.filter(name="put").update(remote_name="get"), id="move the tool"),
        pytest.param(lambda: Server.objects.update(name="again"), id="rename the server"),
    ],
)
def test_only_a_file_on_the_host_takes_a_forbidden_scope_away(site, edit):
    site.apply(tools={"put": {"argument_scopes": {"value": FORBIDDEN}}})
    with pytest.raises(PolicyError, match="only by `govsite policy apply`"), governed_change("ann"):
        edit()
    assert (current_policy().version, drift()) == (1, [])
