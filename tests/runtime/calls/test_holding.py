"""To an agent with `hold`, a call that waits for a person looks like a slow tool."""

import asyncio
import json
import sys

import httpx2
import jsonschema_rs
import pytest
from mcp import Client, StdioServerParameters

import govsite
from gateway.audit.stored import verify_log
from gateway.identity.keys import revoke_key
from gateway.mcp import responses
from gateway.models import Action, Approval, Hold, Key
from gateway.runtime.approvals.edits import edit
from gateway.runtime.runs.task_runs import start_run
from gateway.runtime.state.ballots import ballot
from gateway.runtime.state.holds import on_approval
from tests.rig.serving import eventually, free_port

WRITE = {"key": "a", "value": 1}
CANCEL = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]


@pytest.fixture
def approver(site):
    site.apply(agents={"writer": {"hold": "1m"}})
    return site.user("approver-1", "approvers")


def held(count=1):
    """The approval of the newest held call."""
    eventually(lambda: Hold.objects.count() == count)
    return Hold.objects.latest("until").action.approval_id


def streaming(caller, revision, **meta):
    headers = {"MCP-Protocol-Version": revision, "Mcp-Method": "tools/call", "Mcp-Name": "put"}
    if revision == REVISIONS[-1]:
        meta |= {"io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": {}}
    call = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "put", "arguments": WRITE}}
    call["params"]["_meta"] = meta
    return caller.http.stream("POST", caller.url, json=call, headers=headers)


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_held_call_gives_progress_with_the_link_and_then_the_servers_result(site, approver, revision, monkeypatch):
    monkeypatch.setattr(responses, "TICK_SECONDS", 0.05)
    with streaming(site.caller("writer"), revision, progressToken="p") as response:
        events = (json.loads(event.data) for event in httpx2.EventSource(response))
        notices, approval = [next(events)["params"] for _ in range(3)], held()
        assert [(each["progressToken"], each["progress"]) for each in notices] == [("p", 1), ("p", 2), ("p", 3)]
        assert notices[0]["message"].endswith(f"{site.url}/approvals/{approval}/")
        assert site.received() == []
        site.vote(approval, approver)
        reply = list(events)[-1]

    result = reply["result"]
    assert (reply["id"], result["structuredContent"], len(result["content"])) == (7, WRITE, 1)
    decision = result["_meta"]["govsite/decision"]
    assert (decision["verdict"], decision["reason"], decision["state"]) == ("allow", "approved", "done")
    assert len(site.received()) == 1
    assert verify_log()


@pytest.mark.parametrize("revision", REVISIONS[-2:])
def test_a_client_that_asked_for_no_progress_gets_its_headers_at_once_and_plain_json(site, approver, revision):
    with streaming(site.caller("writer"), revision) as response:
        assert response.headers["content-type"] == "application/json"
        site.vote(held(), approver)
        assert json.loads(response.read())["result"]["structuredContent"] == WRITE


def test_a_rejection_is_an_error_with_the_note_and_a_repeat_then_asks_anew(site, approver, meanwhile):
    writer = site.caller("writer")
    call = meanwhile(writer.call, "put", **WRITE)
    site.vote(first := held(), approver, approve=False, note="Not on a Friday")
    answer = call.result()
    assert (answer["isError"], answer.decision["state"], "Not on a Friday" in answer.text) == (True, "rejected", True)

    meanwhile(writer.call, "put", **WRITE)
    assert held() != first
    assert site.received() == []


def test_when_the_hold_runs_out_the_agent_gets_the_waiting_reply_and_a_repeat_joins(site, approver, meanwhile):
    site.apply(agents={"writer": {"hold": "0s"}})
    writer = site.caller("writer")
    usual = writer.call("put", **WRITE)
    site.apply(agents={"writer": {"hold": "0.2s"}})
    ran_out = writer.call("put", **WRITE)
    assert (ran_out.text, ran_out.decision["state"], ran_out["isError"]) == (usual.text, "waiting", True)
    assert [entry["state"] for entry in site.entries(kind="hold")] == ["waiting", "left"]

    site.apply(agents={"writer": {"hold": "1m"}})
    repeat = meanwhile(writer.call, "put", **WRITE)
    assert held() == usual.approval
    site.vote(usual.approval, approver)
    assert repeat.result()["structuredContent"] == WRITE
    assert len(site.received()) == 1


def test_a_request_that_expires_ends_its_hold(site, approver):
    site.apply(agents={"writer": {"hold": "1m"}}, tools={"put": {"expires": "1s"}})
    assert site.caller("writer").call("put", **WRITE).decision["state"] == "expired"


def test_a_hang_up_withdraws_nothing_and_the_outcome_is_kept(site, approver):
    writer = site.caller("writer")
    with writer.opened("put", WRITE):
        approval = held()
        assert on_approval(approval).exists()
    eventually(lambda: not on_approval(approval).exists())
    site.vote(approval, approver)
    eventually(Action.objects.filter(state="done").exists)
    assert writer.call("put", **WRITE).reason == "collected"
    assert len(site.received()) == 1


def test_held_calls_take_no_place_among_those_in_flight(site, approver, meanwhile, settings):
    settings.GOVSITE_MAX_CALLS_IN_FLIGHT = 2
    writer = site.caller("writer")
    for number in range(1, 5):
        meanwhile(writer.call, "put", key="a", value=number)
        held(number)
    assert writer.call("echo").verdict == "allow"


def test_a_step_of_a_plan_is_not_held(site, approver):
    _, key = start_run("writer", launcher="test", review="together")
    assert site.caller(key=key).call("put", **WRITE).reason == "staged"


def test_a_held_call_tells_nothing_to_a_key_that_was_revoked_meanwhile(site, approver, meanwhile):
    call = meanwhile(site.caller("writer").call, "put", **WRITE, sleep=1)
    site.vote(held(), approver)
    eventually(site.received)
    revoke_key(Key.objects.get().id, actor="test")
    assert "revoked" in call.result()["error"]["message"]


def test_a_held_call_withholds_the_result_of_a_tool_that_was_taken_away_meanwhile(site, approver, meanwhile):
    call = meanwhile(site.caller("writer").call, "put", key="a", value="private", sleep=2)
    site.vote(held(), approver)
    eventually(site.received)
    site.apply(agents={"writer": {"hold": "1m", "scopes": ["read:store"]}})
    assert "withheld" in call.result().text
    assert "private" not in json.dumps(call.result())


CLOSED = {"type": "object", "properties": {"key": {}, "value": {}}, "additionalProperties": False}


@pytest.mark.parametrize("schema", [CLOSED, {"type": "object", "allOf": [CLOSED]}, {"type": "object"}])
def test_an_edit_and_a_note_are_in_the_structured_content_and_it_fits_the_listed_schema(site, meanwhile, schema):
    definition = {"name": "put", "inputSchema": {"type": "object"}, "outputSchema": schema}
    site.apply(servers={"store": site.recorder(tools=[definition])}, agents={"writer": {"hold": "1m"}})
    writer, approver = site.caller("writer"), site.user("approver-1", "approvers")
    call = meanwhile(writer.call, "put", **WRITE)
    approval = Approval.objects.get(id=held())
    edited = {"key": "a", "value": "edited"}
    edit(approval.id, approval.actions.get().id, approver, edited, digest=ballot(approval), via="web")
    site.vote(approval.id, approver, note="Mind the case")

    for answer in (call.result(), writer.wait(approval.id)):
        told = (content := answer["structuredContent"])["govsite_approval"]
        assert "edited the arguments" in told and "Mind the case" in told and "Mind the case" in answer.text
        assert edited.items() <= content.items()
        assert jsonschema_rs.is_valid(writer.tools()["put"].get("outputSchema", {}), content)


def test_without_hold_the_listed_schema_is_the_servers_and_no_result_breaks_it(site):
    definition = {"name": "put", "inputSchema": {"type": "object"}, "outputSchema": CLOSED}
    site.apply(servers={"store": site.recorder(tools=[definition])})
    writer = site.caller("writer")
    approval = writer.call("put", **WRITE).approval
    site.vote(approval, site.user("approver-1", "approvers"), note="Fine")
    eventually(Action.objects.filter(state="done").exists)

    assert writer.tools()["put"]["outputSchema"] == CLOSED
    assert writer.call("put", **WRITE)["structuredContent"] == WRITE
    assert "Fine" in writer.wait(approval)["structuredContent"]["govsite_approval"]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_call_is_held_through_the_stdio_relay(site, approver, meanwhile, mode):
    env = {"GOVSITE_URL": site.serve(), "GOVSITE_KEY": site.key("writer")}
    relay, messages = StdioServerParameters(command=sys.executable, args=["-m", "govsite", "stdio"], env=env), []

    async def note(done, total, message):
        messages.append(message)

    async def agent():
        async with Client(relay, mode=mode) as client:
            return await client.call_tool("put", WRITE, progress_callback=note)

    call = meanwhile(asyncio.run, agent())
    eventually(lambda: messages or call.done(), 60)
    site.vote(approval := held(), approver)
    assert (call.result().structured_content, approval in messages[0]) == (WRITE, True)


@pytest.mark.slow
def test_a_python_agent_is_held_too(site, approver, meanwhile):
    run = meanwhile(govsite.run, "writer", lambda tools: tools["put"](**WRITE).value)
    site.vote(held(), approver)
    assert (run.result().state, run.result().value) == ("completed", WRITE)


@pytest.mark.slow
def test_a_cancel_notice_at_another_process_ends_the_hold_and_leaves_the_outcome(site, approver, meanwhile):
    key = site.key("writer")
    here, there = site.caller(key=key), site.caller(key=key, url=site.spawn().url)
    call = meanwhile(there.call, "put", **WRITE)
    approval = held()
    here.http.post(here.url, json=CANCEL)
    assert "cancelled" in call.result().text
    assert not on_approval(approval).exists()

    repeat = meanwhile(there.call, "put", **WRITE)
    assert held() == approval
    site.vote(approval, approver)
    assert repeat.result()["structuredContent"] == WRITE
    assert len(site.received()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_a_restart_in_mid_hold_loses_nothing_and_runs_nothing_twice(site, approver, meanwhile, stop):
    port, lease = free_port(), {"GOVSITE_LEASE_SECONDS": "2"}
    gateway = site.spawn(port=port, env=lease)
    writer = site.caller("writer", url=gateway.url)
    call = meanwhile(writer.call, "put", **WRITE)
    approval = held()
    getattr(gateway, stop)()
    gateway.wait()
    if stop == "terminate":
        assert call.result().decision["state"] == "waiting"
    else:
        assert isinstance(call.exception(), httpx2.TransportError)
    eventually(lambda: not on_approval(approval).exists())

    site.vote(approval, approver)
    site.spawn(port=port)
    assert writer.call("put", **WRITE)["structuredContent"] == WRITE
    assert (len(site.received()), Approval.objects.count()) == (1, 1)


def test_of_two_held_calls_with_one_effect_the_second_is_told_so(site, approver, meanwhile):
    writer = site.caller("writer")
    first = meanwhile(writer.call, "put", **WRITE)
    held()
    second = meanwhile(writer.call, "put", **WRITE)
    site.vote(held(2), approver)
    assert ["ran as one" in call.result().text for call in (first, second)] == [False, True]
    assert len(site.received()) == 1


def test_a_caller_who_may_not_see_a_request_is_not_recorded_as_waiting_for_it(site, approver):
    site.apply()
    approval = site.caller("writer").call("put", **WRITE).approval
    site.apply(agents={"writer": {"hold": "1m"}})
    _, key = start_run("writer", launcher="test", tools=["remove"])
    assert site.caller(key=key).wait(approval, 0.2).reason == "unknown_approval"
    assert site.entries(kind="hold") == []


def test_cancelling_a_read_leaves_another_clients_held_call_with_the_same_id(site, approver, meanwhile):
    key = site.key("writer")
    one, other = site.caller(key=key), site.caller(key=key)
    meanwhile(one.call, "put", **WRITE)
    approval = held()
    meanwhile(other.call, "echo", sleep=1)
    eventually(site.received)
    other.http.post(other.url, json=CANCEL)
    assert on_approval(approval).exists()


def test_the_page_does_not_call_an_agent_waiting_whose_key_is_revoked(site, approver, meanwhile):
    meanwhile(site.caller("writer").call, "put", **WRITE)
    page = f"/approvals/{held()}/"
    assert "The agent is waiting" in site.pages(approver).get(page).text
    revoke_key(Key.objects.get().id, actor="test")
    assert "no longer waiting" in site.pages(approver).get(page).text
