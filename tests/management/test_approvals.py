import json

import pytest
from django.core.management import CommandError

from gateway.models import Approval

ARGUMENTS = {"key": "k", "value": "zoë\x1b[2J\x9b\u202e\napr_forged  from reader"}


@pytest.fixture
def writer(site):
    site.apply(tools={"remove": {"quorum": 2}})
    site.user("approver-1", "approvers")
    return site.caller("writer")


def waiting(site):
    return json.loads(site.command("approvals", "list", "--json"))


def test_a_shown_request_has_what_the_parser_found_and_its_preview(site):
    schema = {"type": "object", "properties": {"command": {"type": "string"}}}
    preview = {"tool": "get", "args": {"key": "args.command"}}
    site.apply(
        servers={"store": site.recorder(tools=[{"name": "bash", "inputSchema": schema}])},
        tools={"bash": {"server": "store", "scopes": ["write:store"], "preview": preview}},
    )
    shown = site.command("approvals", "show", site.caller("writer").call("bash", command="rm notes").approval)
    assert "  Found: deletes notes" in shown
    assert "  Preview: ... The preview could not be read." in shown


def test_a_listed_request_is_approved_from_the_host_and_runs_once(site, writer):
    approval = writer.call("put", **ARGUMENTS).approval
    [request] = waiting(site)
    assert (request["id"], request["actions"][0]["arguments"]) == (approval, ARGUMENTS)
    shown = site.command("approvals", "list")
    assert '"value": "zoë\\u001b[2J\\u009b\\u202e\\napr_forged  from reader"' in shown
    assert shown.replace("\n", "").isprintable() and site.received() == []

    printed = site.command("approvals", "approve", approval, "--as", "approver-1", "--ballot", request["ballot"])
    assert f"{approval} is approved" in printed
    writer.wait(approval)
    assert len(site.received()) == 1 and waiting(site) == []
    assert [(vote["actor"], vote["via"]) for vote in site.entries(kind="vote")] == [("approver-1", "host")]


def test_the_host_is_held_to_the_same_checks_as_the_page(site, writer):
    site.user("admin-1", admin=True)
    approval = writer.call("remove", key="k").approval
    for arguments in (
        [approval, "--as", "admin-1"],
        [approval, "--as", "nobody"],
        [approval, "--as", "approver-1", "--ballot", "0" * 64],
        [approval, "--as", "approver-1", "--ballot", ""],
        ["apr_unknown", "--as", "approver-1"],
    ):
        with pytest.raises(CommandError) as refusal:
            site.command("approvals", "approve", *arguments)
        assert refusal.value.returncode == 2
    assert site.entries(kind="vote") == []

    assert "Needs 2 of approvers. So far: approver-1" in site.command(
        "approvals", "approve", approval, "--as", "approver-1"
    )
    site.user("approver-2", "approvers")
    site.command("approvals", "reject", approval, "--as", "approver-2", "--note", "Keep it until Monday.")
    assert Approval.objects.get().state == "rejected"
    assert "Keep it until Monday." in writer.wait(approval).text
    assert site.received() == []


def test_an_offer_is_taken_only_as_it_was_shown_and_releases_what_it_showed(site):
    schema = {"type": "object", "properties": {"path": {"type": "string"}, "content": {"type": "string"}}}
    site.apply(
        servers={"store": site.recorder(tools=[{"name": "write_file", "inputSchema": schema}])},
        tools={"write_file": {"server": "store", "scopes": ["write:store"], "allowances": "8h"}},
    )
    site.user("approver-1", "approvers")
    site.user("admin-1", admin=True)
    writer = site.caller("writer")

    def write(path):
        return writer.call("write_file", path=path, content="x")

    def offered(*options):
        return json.loads(site.command("approvals", "show", first, "--json", *options))["offers"]

    first, outside = write("/srv/site/a.txt").approval, write("/srv/other/a.txt").approval
    stale = offered()[0]["offer"]
    second = write("/srv/site/b.txt").approval
    folder, call = offered()
    assert (folder["releases"], call["releases"], offered("--as", "admin-1")) == ([first, second], [first], [])
    shown = site.command("approvals", "show", first)
    assert f"Recommended: {folder['sentence']}" in shown and "/srv/site/b.txt" in shown and folder["offer"] in shown

    for request, user, offer in (
        (first, "approver-1", stale),
        (first, "approver-1", ""),
        (first, "admin-1", folder["offer"]),
        (outside, "approver-1", folder["offer"]),
    ):
        with pytest.raises(CommandError):
            site.command("approvals", "approve", request, "--as", user, "--offer", offer)
    assert site.entries(kind="allowance") == []

    site.command("approvals", "approve", first, "--as", "approver-1", "--offer", folder["offer"])
    writer.wait(first), writer.wait(second), write("/srv/site/c/d.txt")
    assert [request["id"] for request in waiting(site)] == [outside] and len(site.received()) == 3
