"""Rolling back what a run applied."""

import json

import pytest

from gateway.audit.stored import verify_log
from gateway.models import Action, Approval, Payload, Run
from gateway.refusals import NotPermitted, Refused
from gateway.runtime.approvals.edits import edit
from gateway.runtime.approvals.interventions import resolve, roll_back, steer_undo
from gateway.runtime.launching import background_gateway
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.state.ballots import ballot
from tests.rig import serving
from tests.rig.programs import NODE_PROJECT, node
from tests.rig.serving import eventually
from tests.runtime.plans import UNDO, Desk, new, reaches

OLD = dict.fromkeys("abc", "old")


@pytest.fixture
def desk(site):
    return Desk(site)


def stopped(run, undo_state):
    return eventually(Action.objects.filter(run=run, undo_state=undo_state).first)


@pytest.mark.slow
def test_on_the_real_filesystem_server_a_plan_whose_third_write_fails_leaves_both_files_as_they_were(site):
    notes = site.folder / "notes"
    notes.mkdir()
    server = [node(), str(NODE_PROJECT / "node_modules" / ".bin" / "mcp-server-filesystem"), str(notes)]
    before = {"one.txt": "first\r\nZoë\n".encode(), "two.txt": b""}
    for name, content in before.items():
        (notes / name).write_bytes(content)
    undo = {
        "before": {"tool": "read_text_file", "args": {"path": "args.path"}},
        "tool": "write_file",
        "args": {"path": "args.path", "content": "before.content"},
    }
    site.apply(
        servers={"files": {"command": server}},
        tools={
            "read_text_file": {"server": "files", "mode": "read"},
            "write_file": {"server": "files", "scopes": ["write:store"], "undo": undo},
        },
    )
    run, key = start_run("writer", launcher="test", review="together")
    agent = site.caller(key=key)
    for name in (*before, "no-such-folder/three.txt"):
        agent.call("write_file", path=str(notes / name), content="changed")
    finish_run(run.id, actor="test")
    assert [bool(action.irreversible) for action in Action.objects.all()] == [False, False, True]

    site.vote(Approval.objects.get().id, site.user("approver-1", "approvers"))
    reaches(run.id, "failed", "2 of 2 applied actions undone.")
    assert [(a.state, a.undo_state) for a in Action.objects.all()] == [("done", "undone")] * 2 + [("failed", "")]
    assert {name: (notes / name).read_bytes() for name in before} == before
    assert verify_log()


def test_a_failed_step_undoes_the_earlier_ones_newest_first_and_cancels_the_later(site, desk):
    run, approval = desk.plan(new("a", "1"), new("b", "2"), new("a", "3"), new("c", fail="synthetic"), new("c", "5"))
    site.vote(approval, desk.approver)
    reaches(run, "failed", "3 of 3")
    assert desk.writes()[4:] == [("a", "1"), ("b", "old"), ("a", "old")]
    assert desk.values() == OLD


def test_only_an_approver_rolls_back_a_run_and_only_a_finished_one(site, desk):
    run, agent = desk.start("actor")
    agent.call("put", **new("a"))
    with pytest.raises(Refused, match="still running"):
        roll_back(run, desk.approver, via="web")
    finish_run(run, actor="test")
    with pytest.raises(NotPermitted):
        roll_back(run, site.user("root-1", admin=True), via="web")
    roll_back(run, desk.approver, via="web")
    reaches(run, "rolled_back")
    with pytest.raises(Refused, match="nothing to roll back"):
        roll_back(run, desk.approver, via="web")
    assert desk.writes() == [("a", "new"), ("a", "old")]


def test_undo_stops_at_a_later_edit_until_a_person_chooses(site, desk):
    run = desk.applied(new("a"), new("b"), new("c"))
    eventually(lambda: not Action.objects.exclude(worker="").exists())
    desk.edit("b", "later"), desk.edit("a", "later")
    roll_back(run, desk.approver, via="web")
    conflict = stopped(run, "conflict")
    assert desk.values() == {"a": "later", "b": "later", "c": "old"}
    with pytest.raises(NotPermitted):
        steer_undo(conflict.id, site.user("other-1", "others"), "force", via="web")
    steer_undo(conflict.id, desk.approver, "force", via="web")
    eventually(lambda: desk.values()["b"] == "old")
    steer_undo(stopped(run, "conflict").id, desk.approver, "keep", via="web")
    reaches(run, "completed", "2 of 3 applied actions undone.")
    assert desk.values()["a"] == "later"


def test_a_failed_undo_is_never_reported_as_rolled_back_and_can_be_retried(desk):
    run = desk.applied(new("a"))
    desk.apply(put={"active": False})
    roll_back(run, desk.approver, via="web")
    assert "switched off" in stopped(run, "failed").undo_detail
    reaches(run, "completed", "needs a person")
    desk.apply()
    roll_back(run, desk.approver, via="web")
    reaches(run, "rolled_back")
    assert desk.values() == OLD


def test_an_action_with_no_inverse_or_a_failed_read_is_irreversible_before_anyone_approves(site, desk):
    run, approval = desk.plan({"key": "a"}, new("missing"), new("b"))
    reasons = [action.irreversible for action in Action.objects.filter(run=run)]
    assert ("no way to undo" in reasons[0], "could not read" in reasons[1], reasons[2]) == (True, True, "")
    site.vote(approval, desk.approver)
    reaches(run, "completed")
    roll_back(run, desk.approver, via="web")
    reaches(run, "completed", "1 of 3 applied actions undone.")


def test_a_target_that_has_changed_by_release_asks_again(site, desk):
    approval = site.caller("writer").call("put", **new("a")).approval
    desk.edit("a", "later")
    site.vote(approval, desk.approver)
    eventually(lambda: "has changed" in Approval.objects.get().notice)
    assert desk.values()["a"] == "later"
    site.vote(approval, desk.approver)
    eventually(lambda: desk.values()["a"] == "new")


def test_what_the_gateway_reads_is_unmasked_encrypted_unlabelled_and_never_shown_to_the_agent(site, desk):
    desk.edit("a", "synthetic-4711")
    desk.apply(get={"labels": ["private"], "mask": {"patterns": ["[0-9]{4}"]}})
    Payload.objects.all().delete()
    Action.objects.all().delete()
    run, agent = desk.start("actor")
    assert "4711" not in json.dumps(agent.call("put", **new("a")))
    finish_run(run, actor="test")
    roll_back(run, desk.approver, via="web")
    reaches(run, "rolled_back")
    assert desk.values()["a"] == "synthetic-4711"
    assert "synthetic-4711" not in str([list(model.objects.values()) for model in (Action, Payload, Run)])
    assert Run.objects.get(id=run).labels == []
    assert [entry["purpose"] for entry in site.entries(kind="undo", run=run)] == ["before", "after", "compare", "undo"]


def test_an_undo_cannot_use_a_scope_that_has_become_forbidden(site, desk):
    desk.apply(put={"undo": {"tool": "remove", "args": {"key": "result.key"}}})
    run = desk.applied(new("d"))
    desk.apply(put={"undo": UNDO}, remove={"scopes": ["write:commitment"]})
    roll_back(run, desk.approver, via="web")
    assert "no agent can hold" in stopped(run, "failed").undo_detail
    assert "remove" not in [call["tool"] for call in site.received()]


def test_an_undo_never_writes_a_redacted_secret_back(site):
    secret = "synthetic-token-0123456789"
    leak = {"content": [], "structuredContent": {"value": f"token={secret}"}}
    store = site.recorder(tools=[{"name": "get", "inputSchema": {"type": "object"}, "x-result": leak}])
    site.apply(servers={"store": store | {"env": {"API_TOKEN": secret}}}, tools={"put": {"undo": UNDO}})
    site.caller("writer").call("put", **new("a"))
    assert "secrets" in Action.objects.get().irreversible


@pytest.mark.parametrize(("ran", "ending", "values"), [(True, "completed", "new"), (False, "failed", "old")])
def test_an_unknown_action_halts_its_plan_until_a_person_resolves_it(site, desk, ran, ending, values):
    run, approval = desk.plan(new("a"), new("b", crash=True), new("c"))
    site.vote(approval, desk.approver)
    reaches(run, "interrupted")
    unknown = Action.objects.get(state="unknown")
    assert [key for key, _ in desk.writes()] == ["a", "b"]
    with pytest.raises(Refused, match="Resolve it first"):
        roll_back(run, desk.approver, via="web")
    with pytest.raises(NotPermitted):
        resolve(unknown.id, site.user("root-1", admin=True), ran=ran, via="web")
    resolve(unknown.id, desk.approver, ran=ran, via="web")
    reaches(run, ending)
    eventually(lambda: desk.values() == {"a": values, "b": "old", "c": values})
    assert [key for key, _ in desk.writes()].count("b") == 1


def test_a_run_whose_process_died_mid_write_is_interrupted_and_can_be_rolled_back(site, desk):
    run, agent = desk.start("actor")
    agent.call("put", **new("a")), agent.call("put", **new("b"))
    Action.objects.filter(id=Action.objects.last().id).update(state="sending", worker="wrk_dead", after="")
    reaches(run, "interrupted")
    resolve(Action.objects.get(state="unknown").id, desk.approver, ran=True, via="web")
    roll_back(run, desk.approver, via="web")
    doubt = stopped(run, "conflict")
    assert "cannot rule out" in doubt.undo_detail
    steer_undo(doubt.id, desk.approver, "force", via="web")
    reaches(run, "rolled_back")
    assert desk.values() == OLD


def test_an_edit_is_noticed_even_if_an_earlier_step_wrote_the_same_to_another_target(site, desk):
    _, approval = desk.plan(new("a", "1"), new("b", "2"))
    desk.edit("b", "1")
    site.vote(approval, desk.approver)
    eventually(lambda: "has changed" in Approval.objects.get().notice)
    assert desk.values()["b"] == "1"


@pytest.mark.parametrize("approve", [True, False])
def test_an_approved_read_leaves_nothing_to_undo(site, desk, approve):
    site.apply(tools={"echo": {"tier": 4}, "put": {"undo": UNDO}}, agents={"writer": {"clearance": 4}})
    run, agent = desk.start(review="together")
    read = Approval.objects.get(id=agent.call("echo", n=1).approval)
    edit(read.id, read.actions.get().id, desk.approver, {"n": 2}, digest=ballot(read), via="web")
    site.vote(read.id, desk.approver)
    agent.wait(read.id), agent.call("put", **new("a"))
    finish_run(run, actor="test")
    site.vote(Approval.objects.get(plan=True).id, desk.approver, approve=approve)
    if approve:
        reaches(run, "completed")
        roll_back(run, desk.approver, via="web")
    reaches(run, "rolled_back")
    assert desk.values() == OLD


@pytest.mark.slow
def test_a_late_success_overrules_the_finding_that_it_did_not_run(site, desk):
    run, approval = desk.plan(new("a", sleep=2))
    site.vote(approval, desk.approver)
    eventually(lambda: Action.objects.filter(run=run, state="sending").update(state="unknown", worker=""))
    resolve(Action.objects.get(run=run).id, desk.approver, ran=False, via="web")
    reaches(run, "failed")
    reaches(run, "completed")


def test_a_process_that_is_no_server_leaves_other_runs_actions_alone(site):
    site.apply()
    with serving.in_thread() as url:
        approvals = [site.caller("writer", url=url).call("put", **new(key)).approval for key in "ab"]
    approver = site.user("approver-1", "approvers")
    own = [site.vote(approval, approver).run_id for approval in approvals][1]
    with background_gateway([own]):
        eventually(Action.objects.filter(state="done").exists)
    assert [action.state for action in Action.objects.all()] == ["queued", "done"]
