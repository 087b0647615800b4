"""A request that nobody could approve is said to be one, where it is set up and on the overview."""

import io

from django.contrib.auth.models import Group
from django.core.management import call_command

from gateway.models import Agent, Rule, Tool
from gateway.policy.check.short_groups import short_groups
from gateway.policy.compiled import compile_policy
from gateway.policy.written.specs import Snapshot
from gateway.registry.in_force import current_policy
from tests.admin.test_guards import errors


def test_a_group_is_chosen_and_a_misspelt_one_is_refused_at_its_field(site, admin):
    site.user("bo", "owners")
    put, writer = Tool.objects.get(name="put"), Agent.objects.get(name="writer")
    assert '<option value="owners">owners (1 member)' in admin.text(put)
    for row, typed, field in (
        (put, {"approvers": "ownres"}, "approvers"),
        (Rule, {"name": "big", "then": "ask", "approvers": "ownres"}, "approvers"),
        (writer, {"used_by": ["owners", "ownres"]}, "used_by"),
    ):
        assert "There is no group named ownres" in errors(admin.save(row, **typed))[field][0]
    admin.save(writer, used_by=["owners"])
    admin.save(put, approvers="@requester")
    snapshot = current_policy().snapshot
    assert (snapshot.agents["writer"].used_by, snapshot.tools["put"].approvers) == (("owners",), "@requester")

    Group.objects.filter(name="approvers").delete()
    assert 'value="approvers" selected>approvers (no such group)' in admin.text(Tool.objects.get(name="remove"))
    admin.save(writer, used_by=[])
    assert current_policy().snapshot.agents["writer"].used_by == ()


def test_a_quorum_above_the_groups_size_is_warned_of_until_the_group_grows(site, admin):
    site.user("bo", "approvers")
    put, warning = Tool.objects.get(name="put"), "The group approvers has 1 member, too few for the quorum of 2 on put"
    assert warning in admin.save(put, quorum=2).text
    assert warning in admin.client.get(admin.url(put)).context["adminform"].form["quorum"].help_text
    assert warning in admin.client.get("/").text
    site.user("cy", "approvers")
    assert "The group approvers" not in admin.text(put) + admin.client.get("/").text

    site.apply(tools={"put": {"approvers": "ownres"}})
    call_command(
        "policy", "apply", str(site.folder / "policy.yaml"), stdout=io.StringIO(), stderr=(told := io.StringIO())
    )
    assert "Warning: The group ownres has no members" in told.getvalue()


def test_only_groups_that_can_be_asked_or_needed_are_short():
    def tool(**keys):
        return {"server": "store", "approvers": "nobody"} | keys

    snapshot = Snapshot(
        servers={"store": {"command": ["store"]}},
        tools={
            "read": tool(mode="read"),
            "asked": tool(mode="read"),
            "off": tool(active=False),
            "handed": tool(),
            "raised": tool(approvers="one"),
            "own": tool(approvers="@requester"),
        },
        rules={
            "ask": {"tools": ["asked"], "then": "ask"},
            "hand": {"tools": ["handed"], "then": "ask", "approvers": "one", "quorum": 2},
            "raise": {"tools": ["raised"], "then": "ask", "quorum": 2},
        },
        agents={"clerk": {"used_by": ["staff"]}},
        groups={"one": ["bo"]},
    )
    assert [str(short) for short in short_groups(compile_policy(snapshot))] == [
        "Nobody is in a group that may use an agent, so no @requester can confirm own.",
        "The group nobody has no members, so nobody can approve asked.",
        "The group one has 1 member, too few for the quorum of 2 on rule raise, rule hand.",
        "The group staff has no members, so it lets nobody use clerk.",
    ]
