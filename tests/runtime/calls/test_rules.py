"""Rules, labels and remembered values, through the gateway."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.models import Approval, Run
from tests.rig import serving
from tests.rig.serving import eventually

ACT = {"writer": {"autonomy": "act"}}
ALLOW_PUT = {"name": "notes", "tools": ["put"], "when": 'args.key.startsWith("note-")', "then": "allow"}
AFTER_UNTRUSTED = {"name": "tainted", "tools": ["put"], "when": '"untrusted" in run.labels', "then": "ask"}
NOTE = {"key": "note-1", "value": "v"}


def test_an_allow_rule_lets_only_an_act_agent_write_unattended(site):
    site.apply(agents={"actor": {"autonomy": "act", "scopes": ["write:store"]}}, rules=[ALLOW_PUT])
    actor = site.caller("actor")
    answer = actor.call("put", **NOTE)
    assert (answer.verdict, answer.decision["rule"], answer["structuredContent"]) == ("allow", "notes", NOTE)
    assert actor.call("put", key="other", value="v").verdict == "ask"
    assert site.caller("writer").call("put", **NOTE).verdict == "ask"
    assert len(site.received()) == 1


def test_a_call_that_a_rule_denies_never_reaches_an_approver(site):
    deny = {"name": "no_secrets", "tools": ["put"], "when": 'args.value == "secret"', "then": "deny", "message": "No."}
    site.apply(agents=ACT, rules=[ALLOW_PUT, AFTER_UNTRUSTED | {"when": "true"}, deny])
    answer = site.caller("writer").call("put", key="note-1", value="secret")
    assert (answer.verdict, answer.decision["rule"], answer.text) == ("deny", "no_secrets", "Denied. No.")
    assert not Approval.objects.exists()


def test_a_rule_cannot_be_shown_less_than_the_server_gets(site):
    site.apply(agents=ACT, rules=[ALLOW_PUT | {"when": 'args.key == "note-1"'}])
    writer = site.caller("writer")
    assert writer.call("put", key="note-1\0/../other", value="v").reason == "evaluation_error"
    assert writer.call("put", Key="other", **NOTE).verdict == "deny"
    assert site.received() == []


def test_a_rule_that_asks_about_a_read_gives_the_agent_the_tool_for_waiting(site):
    site.apply(rules=[{"name": "look", "tools": ["get"], "agents": ["reader"], "then": "ask"}])
    reader = site.caller("reader")
    assert "govsite_check_approval" in reader.tools()
    assert reader.call("get", key="a").verdict == "ask"
    assert site.caller("writer").call("get", key="a").verdict == "allow"


def test_a_label_holds_from_the_decision_and_only_for_its_own_run(site):
    site.apply(tools={"echo": {"labels": ["untrusted"]}}, agents=ACT, rules=[ALLOW_PUT, AFTER_UNTRUSTED])
    writer = site.caller("writer")
    with ThreadPoolExecutor() as pool:
        pool.submit(writer.call, "echo", sleep=0.5)
        eventually(site.received)
        assert writer.call("put", **NOTE).decision["rule"] == "tainted"
    assert site.caller("writer").call("put", **NOTE).verdict == "allow"
    assert site.entries(tool="echo")[0]["labels"] == ["untrusted"]


def test_a_run_that_collects_another_runs_result_takes_its_labels(site):
    site.apply(tools={"remove": {"labels": ["untrusted"]}})
    first, second = site.caller("writer"), site.caller("writer")
    approval = first.call("remove", key="a").approval
    site.vote(approval, site.user("approver-1", "approvers"))
    second.wait(approval)
    assert [run.labels for run in Run.objects.all()] == [["untrusted"], ["untrusted"]]


def test_a_new_reason_at_release_asks_again(site):
    site.apply(tools={"echo": {"labels": ["untrusted"]}}, rules=[AFTER_UNTRUSTED])
    writer, approver = site.caller("writer"), site.user("approver-1", "approvers")
    approval = writer.call("put", **NOTE).approval
    writer.call("echo")
    site.vote(approval, approver)
    eventually(lambda: Approval.objects.get().round == 2)
    assert [call["tool"] for call in site.received()] == ["echo"]
    site.vote(approval, approver)
    assert writer.wait(approval).decision["state"] == "done"


@pytest.mark.parametrize(
    ("result", "expression"),
    [
        ({"content": [], "structuredContent": {"payees": [{"name": "Acme"}]}}, "result.payees.map(p, p.name)"),
        ({"content": [{"type": "text", "text": '{"payees": [{"name": "Acme"}]}'}]}, "result.payees.map(p, p.name)"),
        ({"content": [{"type": "text", "text": "Initech\nAcme"}]}, r'result.split("\n")'),
    ],
)
def test_a_remembered_value_comes_from_the_servers_own_answer(site, result, expression):
    site.apply(
        servers={
            "store": site.recorder(tools=[{"name": "echo", "inputSchema": {"type": "object"}, "x-result": result}])
        },
        tools={"echo": {"remember": {"payees": expression}}},
        agents=ACT,
        rules=[ALLOW_PUT | {"when": "args.key in run.seen.payees"}],
    )
    writer = site.caller("writer")
    assert writer.call("put", key="Acme", value="early").verdict == "ask"
    writer.call("echo", payees=[{"name": "Forged"}])
    assert [writer.call("put", key=key, value="v").verdict for key in ("Acme", "Forged")] == ["allow", "ask"]
    assert "Acme" not in Run.objects.get().seen


def test_a_failed_call_is_not_remembered_and_a_failed_expression_is_logged(site):
    site.apply(tools={"echo": {"remember": {"names": "result.name", "echoes": "[1]"}}})
    reader = site.caller("reader")
    reader.call("echo", name="Acme", fail="synthetic")
    assert Run.objects.get().seen == ""
    reader.call("echo")
    assert site.entries(kind="outcome")[-1]["remember_failed"] == ["names"]


def test_an_unattended_write_whose_client_hung_up_is_collected_by_its_retry(site):
    import httpx2

    site.apply(agents=ACT, rules=[ALLOW_PUT])
    writer, slow = site.caller("writer"), NOTE | {"sleep": 0.6}
    writer.call("echo")
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "put", "arguments": slow}}
    with pytest.raises(httpx2.ReadTimeout):
        writer.http.post(writer.url, json=call, timeout=0.1)
    eventually(lambda: len(site.entries(kind="outcome")) == 2)
    assert [writer.call("put", **slow).reason for _ in range(2)] == ["collected", "rule"]
    assert [call["tool"] for call in site.received()] == ["echo", "put", "put"]


def test_labels_outlast_the_gateways_process(site):
    site.apply(tools={"echo": {"labels": ["untrusted"]}}, agents=ACT, rules=[ALLOW_PUT, AFTER_UNTRUSTED])
    key = site.key("writer")
    with serving.in_thread() as url:
        site.caller(key=key, url=url).call("echo")
    assert site.caller(key=key).call("put", **NOTE).verdict == "ask"
