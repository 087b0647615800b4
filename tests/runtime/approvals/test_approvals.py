"""A write waits for a person, and then runs once."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx2
import pytest
from django.db import connection
from django.utils import timezone

from gateway.audit.stored import verify_log
from gateway.identity.keys import revoke_key
from gateway.models import Action, Approval, Key, Tool
from gateway.refusals import NotPermitted, Refused
from gateway.registry.changes import governed_change
from gateway.runtime.approvals import votes
from gateway.runtime.state import ballots
from tests.rig import serving
from tests.rig.serving import eventually

PUT = {"key": "x", "value": "1"}
SENT = [{"tool": "put", "arguments": PUT}]


@pytest.fixture
def approver(site):
    site.apply()
    return site.user("approver-1", "approvers")


@pytest.fixture
def writer(site, approver):
    return site.caller("writer")


def state_of(approval):
    return Action.objects.get(approval=approval).state


def park_and_stop(site, **arguments):
    """A waiting request, with no gateway running to release it."""
    key = site.key("writer")
    with serving.in_thread() as url:
        return site.caller(key=key, url=url).call("put", **arguments or PUT).approval, key


def test_a_write_parks_and_says_how_to_wait(site, writer):
    answer = writer.call("put", **PUT)
    assert answer["isError"] and "structuredContent" not in answer
    assert (answer.verdict, answer.reason) == ("ask", "write_needs_approval")
    assert answer.decision["url"] == f"{site.url}/approvals/{answer.approval}/"
    for part in ("Nothing has run", answer.approval, answer.decision["url"], "govsite_check_approval"):
        assert part in answer.text
    assert writer.wait(answer.approval, 0).decision["state"] == "waiting"
    assert site.received() == []


def test_an_approved_write_runs_once_and_the_waiting_agent_gets_its_result(site, writer, approver):
    approval = writer.call("put", **PUT).approval
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(writer.wait, approval, 45)
        site.vote(approval, approver, note="Go ahead")
        answer = waiting.result(timeout=20)
    told = PUT | {"govsite_approval": 'put was approved and has run. Note from approver-1: "Go ahead"'}
    assert (answer["structuredContent"], answer["isError"], answer.decision["state"]) == (told, False, "done")
    assert "Go ahead" in answer.text
    assert site.received() == SENT
    kinds = [entry["kind"] for entry in site.entries(approval=approval)]
    assert kinds == ["call", "vote", "approval", "release", "outcome", "call"]
    assert verify_log()


def test_a_rejected_write_never_runs_and_the_agent_hears_the_note(site, writer, approver):
    approval = writer.call("put", **PUT).approval
    site.vote(approval, approver, approve=False, note="Wrong key")
    repeat = writer.call("put", **PUT)
    assert (repeat.verdict, repeat.reason) == ("deny", "rejected")
    answer = writer.wait(approval)
    assert answer["isError"] and answer.decision["state"] == "rejected"
    assert "Wrong key" in answer.text and "Wrong key" in repeat.text
    assert site.received() == []


def test_four_repeats_of_a_waiting_call_make_one_approval(site, writer):
    with ThreadPoolExecutor(4) as pool:
        approvals = set(pool.map(lambda _: writer.call("put", **PUT).approval, range(4)))
    approvals.add(writer.call("put", value="1", key="x").approval)
    assert approvals == {Approval.objects.get().id}


def test_a_retry_after_the_approval_collects_the_result_and_the_next_is_a_new_request(site, writer, approver):
    first = writer.call("put", **PUT).approval
    site.vote(first, approver)
    eventually(lambda: state_of(first) == "done")
    retry = writer.call("put", **PUT)
    assert (retry.verdict, retry.reason, retry["structuredContent"]) == ("allow", "collected", PUT)
    again = writer.call("put", **PUT)
    assert again.verdict == "ask"
    assert Action.objects.get(approval=again.approval).repeat_of.approval_id == first
    assert site.received() == SENT


def test_a_client_that_timed_out_while_waiting_still_collects_the_result(site, writer, approver):
    approval = writer.call("put", **PUT).approval
    call = {"name": "govsite_check_approval", "arguments": {"id": approval, "wait_seconds": 45}}
    with pytest.raises(httpx2.ReadTimeout):
        writer.http.post(
            writer.url, json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}, timeout=0.2
        )
    site.vote(approval, approver)
    eventually(lambda: site.entries(tool="govsite_check_approval"))
    assert writer.call("put", **PUT).reason == "collected"


def test_two_people_approving_at_once_cause_one_execution(site, writer, approver):
    approval = writer.call("put", **PUT).approval

    def click(user):
        try:
            return site.vote(approval, user).state
        except Refused as refusal:
            return str(refusal)
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        outcomes = set(pool.map(click, [approver, site.user("approver-2", "approvers")]))
    assert outcomes == {"approved", f"{Approval.objects.get().decided_by} has already approved this request."}
    writer.wait(approval)
    assert site.received() == SENT


def test_two_gateways_send_each_approved_action_once(site, writer, approver):
    with serving.in_thread():
        approvals = [site.caller("writer").call("put", key="x", value=str(n)).approval for n in range(6)]
        for approval in approvals:
            site.vote(approval, approver)
        assert {writer.wait(approval).decision["state"] for approval in approvals} == {"done"}
    assert sorted(call["arguments"]["value"] for call in site.received()) == list("012345")


def test_what_was_approved_runs_and_other_arguments_are_a_new_request(site, writer, approver):
    approval = writer.call("put", **PUT).approval
    site.vote(approval, approver)
    other = writer.call("put", key="x", value="2")
    assert other.verdict == "ask" and other.approval != approval
    writer.wait(approval)
    assert site.received() == SENT


def test_only_a_member_of_the_tools_group_decides(site, writer):
    approval = writer.call("put", **PUT).approval
    retired = site.user("retired-1", "approvers")
    with governed_change("test"):
        retired.is_active = False
        retired.save()
    smuggled = site.user("smuggled-1")
    smuggled.groups.add(retired.groups.get())
    for user in (site.user("root-1", admin=True), site.user("other-1", "others"), retired, smuggled):
        for approve in (True, False):
            with pytest.raises(NotPermitted, match="approvers"):
                site.vote(approval, user, approve=approve)
    assert Approval.objects.get().state == "waiting"


def test_a_vote_is_bound_to_what_was_on_screen(site, writer, approver):
    approval = writer.call("put", **PUT).approval
    seen = ballots.ballot(Approval.objects.get())
    Action.objects.update(arguments={"key": "x", "value": "2"})
    with pytest.raises(Refused, match="has changed"):
        votes.vote(approval, approver, approve=True, digest=seen, via="web")


def lose_scope(site):
    site.apply(agents={"writer": {"scopes": ["read:store"]}})


def switch_tool_off(site):
    site.apply(tools={"put": {"active": False}})


def switch_agent_off(site):
    site.apply(agents={"writer": {"active": False}})


def revoke_its_key(site):
    revoke_key(Key.objects.get().id, actor="test")


@pytest.mark.parametrize("change", [lose_scope, switch_tool_off, switch_agent_off, revoke_its_key])
def test_approving_runs_nothing_once_the_policy_has_turned_against_it(site, writer, approver, change):
    approval = writer.call("put", **PUT).approval
    change(site)
    site.vote(approval, approver)
    eventually(lambda: state_of(approval) == "refused")
    assert site.entries(kind="release")[0]["verdict"] == "deny"
    assert site.received() == []


def change_arguments(site):
    Action.objects.update(arguments={"key": "x", "value": "2"})


def point_at_another_server(site):
    site.apply(servers={"store": site.recorder("elsewhere")})


def accept_another_definition(site):
    tool = Tool.objects.get(name="put")
    tool.pinned["description"] = "Now it does something else."
    site.recorder(tools=[tool.pinned])
    with governed_change("test"):
        tool.save()


def leave_the_group(site):
    from django.contrib.auth.models import User

    with governed_change("test"):
        User.objects.get().groups.clear()


def raise_the_tier(site):
    site.apply(tools={"put": {"tier": 4}}, agents={"writer": {"clearance": 4}})


@pytest.mark.parametrize(
    "change", [change_arguments, point_at_another_server, accept_another_definition, leave_the_group, raise_the_tier]
)
def test_a_change_between_the_vote_and_the_release_asks_again(site, approver, change):
    approval, _ = park_and_stop(site)
    site.vote(approval, approver)
    change(site)
    site.serve()
    eventually(lambda: Approval.objects.get().notice)
    assert (Approval.objects.get().state, state_of(approval)) == ("waiting", "waiting")
    assert site.received() == site.received("elsewhere") == []


def test_an_action_that_was_approved_while_no_gateway_ran_is_sent_at_the_next_start(site, approver):
    approval, key = park_and_stop(site)
    site.vote(approval, approver)
    assert site.caller(key=key).wait(approval)["structuredContent"] == PUT


def test_a_request_that_nobody_answers_expires(site, writer, approver):
    approval = writer.call("put", **PUT).approval
    Approval.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    with pytest.raises(Refused, match="expired"):
        site.vote(approval, approver)
    eventually(lambda: Approval.objects.get().state == "expired")
    assert writer.call("put", **PUT).approval != approval
    assert writer.wait(approval).decision["state"] == "expired"
    assert site.received() == []


def test_an_agent_sees_and_withdraws_only_its_own_requests(site, approver):
    site.apply(agents={"rival": {"autonomy": "propose", "scopes": ["write:store"]}})
    writer, rival = site.caller("writer"), site.caller("rival")
    approval = writer.call("put", **PUT).approval
    theirs, missing = (rival.call("govsite_check_approval", id=id, withdraw=True) for id in (approval, "apr_\0"))
    assert (theirs.reason, theirs.text) == ("unknown_approval", missing.text)
    assert writer.call("govsite_check_approval", id=approval, withdraw=True).decision["state"] == "withdrawn"
    with pytest.raises(Refused, match="withdrawn"):
        site.vote(approval, approver)


def test_a_result_is_withheld_from_an_agent_that_has_since_lost_the_tool(site, writer, approver):
    approval = writer.call("put", key="x", value="synthetic-result").approval
    site.vote(approval, approver)
    eventually(lambda: state_of(approval) == "done")
    switch_tool_off(site)
    assert "synthetic-result" not in json.dumps(writer.wait(approval))


def test_a_write_whose_server_dies_is_unknown_and_never_sent_again(site, writer, approver):
    approval = writer.call("put", crash=True, **PUT).approval
    site.vote(approval, approver)
    answer = writer.wait(approval)
    assert "may have run; do not repeat" in answer.text and Action.objects.get().id in answer.text
    assert writer.call("put", crash=True, **PUT).reason == "joined"
    assert writer.call("echo").verdict == "allow"
    assert [call["tool"] for call in site.received()] == ["put", "echo"]


def test_a_tier_4_read_waits_for_a_person(site, approver):
    site.apply(tools={"echo": {"tier": 4}}, agents={"reader": {"clearance": 4}})
    reader = site.caller("reader")
    answer = reader.call("echo", n=1)
    assert (answer.reason, site.received()) == ("tier_4", [])
    site.vote(answer.approval, approver)
    assert reader.wait(answer.approval)["structuredContent"] == {"n": 1}


def test_an_agent_cannot_flood_its_approvers(site, writer, settings):
    settings.GOVSITE_MAX_WAITING = 2
    answers = [writer.call("put", key="x", value=str(n)) for n in (1, 2, 3, 1)]
    assert [answer.reason for answer in answers[2:]] == ["too_many_waiting", "joined"]
    assert "GOVSITE_MAX_WAITING" in answers[2].text


def test_votes_lapse_when_a_stored_secret_of_the_server_changes(site, approver):
    site.apply(servers={"store": site.recorder() | {"env": {"DATABASE": "staging"}}})
    approval, _ = park_and_stop(site)
    seen = ballots.ballot(Approval.objects.get())
    site.apply(servers={"store": site.recorder() | {"env": {"DATABASE": "production"}}})
    with pytest.raises(Refused, match="has changed"):
        votes.vote(approval, approver, approve=True, digest=seen, via="web")


def test_the_request_of_a_key_that_has_since_expired_does_not_run(site, writer, approver):
    approval = writer.call("put", **PUT).approval
    with governed_change("test"):
        Key.objects.update(expires_at=timezone.now())
    site.vote(approval, approver)
    eventually(lambda: state_of(approval) == "refused")


def test_a_vote_does_not_pass_to_a_new_account_of_the_same_name(site, approver):
    site.apply(tools={"put": {"quorum": 2}})
    approval, _ = park_and_stop(site)
    site.vote(approval, approver)
    with governed_change("test"):
        approver.delete()
    second = site.user("approver-2", "approvers")
    site.user("approver-1", "approvers")
    assert site.vote(approval, second).state == "waiting"
