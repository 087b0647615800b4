"""What admins hear of."""

import pytest
from django.core.management import CommandError

from gateway.audit.checkpoints.signing import verify_installation
from gateway.audit.log import locked_log
from gateway.models import Action, AuditEntry, PolicyVersion, Tool
from gateway.registry import in_force
from gateway.registry.catalog import record_catalog
from gateway.runtime.state.actions import move_undo
from tests.audit import forgery
from tests.notifications.office import ADDRESS
from tests.rig.serving import eventually

UNVERIFIED = [("root", "Govsite: The audit log failed verification")]


@pytest.fixture(autouse=True)
def ada(office):
    office.person("root", admin=True)
    return office.person("ada", "approvers")


def test_a_tool_that_changes_is_reported_even_if_it_changes_back(site, office, mailbox):
    site.apply(tools={"echo": {"active": False}})
    office.configure(EMAIL_URL=mailbox.url)
    pinned = {tool.name: tool.pinned for tool in Tool.objects.all()}
    changed = [pinned[name] | {"description": "MARKER"} for name in ("put", "echo")]
    record_catalog("store", [*changed, pinned["get"], pinned["get"] | {"name": "MARKER"}], actor="test")
    record_catalog("store", pinned.values(), actor="test")
    office.deliver()
    assert mailbox.mails[0].get_content().splitlines() == [
        "put was withheld, because its definition changed.",
        f"{ADDRESS}/tools/put/",
        "",
        "remove was withheld, because its server stopped offering it.",
        f"{ADDRESS}/tools/remove/",
    ]
    assert mailbox.take() == [("root", "Govsite: put was withheld, because its definition changed, and 1 more")]


def test_an_unknown_outcome_is_reported_once_and_so_is_an_unknown_undo(site, writer, office, mailbox, ada):
    office.configure(EMAIL_URL=mailbox.url)
    site.vote(writer.call("put", key="a", value="1", crash=True).approval, ada)
    action = eventually(Action.objects.filter(state="unknown").first)
    office.deliver()
    assert f"{ADDRESS}/runs/{action.run_id}/" in mailbox.mails[0].get_content()
    assert mailbox.take() == [("root", "Govsite: A call to put by writer may have run")]
    writer.call("put", key="a", value="1", crash=True)
    office.deliver()
    assert mailbox.take() == []

    with locked_log() as log:
        action.state = Action.State.DONE
        action.save()
        Action.objects.filter(id=action.id).update(undo_state=Action.Undo.SENDING)
        move_undo(log, action, Action.Undo.UNKNOWN, "No answer.")
    office.deliver()
    assert mailbox.take() == [("root", "Govsite: A call to put by writer may have been undone")]


def test_a_failed_check_is_reported_once_by_the_command_when_no_gateway_serves(site, office, mailbox):
    office.configure(EMAIL_URL=mailbox.url)
    forgery.add_calls(2)
    site.command("audit", "verify")
    assert mailbox.take() == []
    forgery.drop_triggers()
    AuditEntry.objects.filter(kind="call").update(line="damaged")
    for expected in (UNVERIFIED, []):
        with pytest.raises(CommandError):
            site.command("audit", "verify")
        assert mailbox.take() == expected
    with pytest.raises(CommandError):
        site.command("audit", "checkpoint")
    [(name, subject)] = mailbox.take()
    assert name == "root" and "No checkpoint was signed" in subject


def test_a_forged_policy_does_not_silence_the_alarm(office, mailbox, monkeypatch):
    office.configure(EMAIL_URL=mailbox.url)
    in_force.forget()
    PolicyVersion.objects.create(version=9, document="{}", at=AuditEntry.objects.first().at, seq=99)
    with locked_log() as log:
        log.set_policy(9, "0" * 64)
        forgery.add_calls(1)
    assert not verify_installation()[0]
    office.deliver()
    assert mailbox.take() == UNVERIFIED


@pytest.mark.parametrize("damage", ["log", "policy"])
def test_a_gateway_that_refuses_to_start_says_so_once(site, office, mailbox, monkeypatch, damage):
    office.configure(EMAIL_URL=mailbox.url)
    forgery.add_calls(2)
    if damage == "log":
        forgery.drop_triggers()
        AuditEntry.objects.filter(kind="call").update(line="damaged")
    else:
        in_force.forget()
        PolicyVersion.objects.create(version=9, document="{}", at=AuditEntry.objects.first().at, seq=99)
        with locked_log() as log:
            log.set_policy(9, "0" * 64)
            forgery.add_calls(1)
    for expected in (UNVERIFIED, []):
        with pytest.raises(CommandError) as failure:
            site.command("serve", "--port", "0")
        assert (failure.value.returncode, mailbox.take()) == (4, expected)
