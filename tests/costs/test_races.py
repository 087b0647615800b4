"""While a call's costly work is done, others go on, and whatever they change counts for its decision."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections

from gateway.audit.log import locked_log
from gateway.costs import ahead, bounded
from gateway.models import Action, Key
from gateway.policy.cel import expressions
from gateway.registry.changes import governed_change
from tests.rig.serving import eventually

LONG = "word " * 40_000
ON_WORDS = {"name": "costly", "tools": ["echo", "put"], "when": "size(args) == 0 || run.id == ''", "then": "deny"}


def test_a_costly_call_holds_up_nobody_and_cannot_overdraw_a_budget(site, while_worked_out):
    site.apply(rules=[ON_WORDS], budgets=[{"name": "two", "tools": ["echo"], "limit": 2, "per": "'all'"}])
    reader, other = site.caller("reader"), site.caller("writer")
    with while_worked_out(reader.call, "echo", text=LONG) as costly:
        assert [each.call("echo", text="short").verdict for each in (other, reader)] == ["allow", "allow"]
        assert not costly.done()
    assert costly.result().reason == "over_budget"
    assert [entry["reason"] for entry in site.entries(kind="call")] == ["read", "read", "over_budget"]


def test_a_costly_call_does_not_pass_a_revocation(site, while_worked_out):
    site.apply(rules=[ON_WORDS])
    call = {"name": "echo", "arguments": {"text": LONG}}
    with while_worked_out(site.caller("reader").post, "tools/call", call) as costly, governed_change("test"):
        Key.objects.get().delete()
    assert (costly.result().status_code, site.received()) == (401, [])


@pytest.mark.slow
@pytest.mark.parametrize("change", ["rule", "list", "label"])
def test_an_answer_is_worked_out_again_if_what_it_rested_on_changes(site, while_worked_out, change):
    rule = ON_WORDS | {"when": "size(args) == 0 || 'x' in lists.barred || 'untrusted' in run.labels"}
    policy = {"tools": {"get": {"labels": ["untrusted"]}}, "rules": [rule], "lists": {"barred": ["y"]}}
    site.apply(**policy)
    reader = site.caller("reader")
    with while_worked_out(reader.call, "echo", text=LONG) as costly:
        if change == "label":
            reader.call("get", key="k")
        else:
            changes = {"rule": {"rules": [rule | {"when": "size(args) > 0"}]}, "list": {"lists": {"barred": ["x"]}}}
            site.apply(**policy | changes[change])
    assert (costly.result().verdict, costly.result().decision["rule"]) == ("deny", "costly")


@pytest.mark.slow
def test_a_costly_last_check_lets_other_writes_out_and_sees_what_they_spent(site, while_worked_out):
    budget = {"name": "one", "tools": ["put"], "limit": 1, "per": "'all'"}
    site.apply(agents={"other": {"autonomy": "propose", "scopes": ["write:store"]}}, rules=[ON_WORDS], budgets=[budget])
    ann = site.user("ann", "approvers")
    large, small = (
        site.caller("writer").call("put", key="a", value=LONG),
        site.caller("other").call("put", key="b", value=""),
    )
    with while_worked_out(site.vote, large.approval, ann):
        site.vote(small.approval, ann)
        eventually(lambda: Action.objects.filter(agent="other", state="done").exists())
    eventually(lambda: Action.objects.filter(agent="writer", state="refused").exists())
    assert len(site.received()) == 1


@pytest.mark.slow
def test_a_large_write_arrives_whole_and_no_child_is_waited_for_under_the_lock(site, monkeypatch):
    def unlocked(*work):
        ahead.leave_lock()
        with ThreadPoolExecutor() as threads:
            threads.submit(take_lock).result(30)
        taken.append(work)
        return bounded.bounded(*work)

    def take_lock():
        with locked_log():
            pass
        connections.close_all()

    taken = []
    undo = {"tool": "put", "args": {"key": "args.key", "value": "args.value.lowerAscii()"}}
    site.apply(tools={"put": {"undo": undo}}, rules=[ON_WORDS])
    monkeypatch.setattr(expressions, "bounded", unlocked)
    writer = site.caller("writer")
    site.vote(approval := writer.call("put", key="a", value=LONG).approval, site.user("ann", "approvers"))
    assert writer.wait(approval).decision["state"] == "done"
    assert taken
    assert Action.objects.get().undo_call
    assert LONG in str(site.received())


def test_the_deadline_ends_the_child_and_is_logged_as_the_reason(site, monkeypatch):
    slow = "args.words.exists(word, args.text.matches(word))"
    echo = {"name": "echo", "inputSchema": {"type": "object", "properties": {"words": {}, "text": {}}}}
    site.apply(servers={"store": site.recorder(tools=[echo])}, rules=[ON_WORDS | {"tools": ["echo"], "when": slow}])
    ended, end = [], bounded._end
    monkeypatch.setattr(bounded, "_end", lambda child: (ended.append(child.poll()), end(child)))
    arguments = {"text": LONG * 10, "words": [r"(\w+ ){1,50}\d"] * 9000}
    call = {"name": "echo", "arguments": arguments, "_meta": {"govsite/deadline_s": 0.6}}
    assert site.caller("reader").request("tools/call", call).reason == "evaluation_deadline_exceeded"
    assert eventually(lambda: site.entries(kind="call"))[0]["reason"] == "evaluation_deadline_exceeded"
    assert set(ended) <= {-14}
