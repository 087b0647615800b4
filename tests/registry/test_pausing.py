from gateway.models import Action
from gateway.registry.pausing import set_paused
from tests.rig.serving import eventually


def test_a_pause_denies_calls_holds_what_is_approved_and_outlasts_an_applied_file(site):
    site.apply()
    writer, approver = site.caller("writer"), site.user("approver-1", "approvers")
    approval = writer.call("put", key="x", value="1").approval
    set_paused(True, actor="admin-1")
    site.apply(agents={"reader": {"clearance": 2}})
    site.vote(approval, approver)
    assert [writer.call("echo").reason, writer.call("put", key="y", value="1").reason] == ["paused", "paused"]
    assert writer.wait(approval, 1).decision["state"] == "queued"
    assert site.received() == []

    set_paused(False, actor="admin-1")
    eventually(lambda: Action.objects.get().state == "done")
    assert writer.call("echo").verdict == "allow"
    assert [entry["summary"] for entry in site.entries(kind="policy") if entry["actor"] == "admin-1"] == [
        "Pause all agents",
        "Resume all agents",
    ]
