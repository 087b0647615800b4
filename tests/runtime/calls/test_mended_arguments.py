"""Whoever looks at a mended call sees the one value that its server gets."""

import json

import pytest
from django.urls import reverse

from gateway.models import Action, Approval
from gateway.runtime.approvals.edits import edit
from gateway.runtime.state.ballots import ballot

SCHEMA = {
    "type": "object",
    "properties": {"tags": {"type": "array"}, "scale": {"type": "string", "default": "css"}},
    "required": ["tags", "scale"],
}
RULE = {"name": "no-red", "tools": ["shot"], "when": '"red" in args.tags && args.scale == "css"', "then": "deny"}


@pytest.fixture
def apply(site):
    def apply(mode="write"):
        server = site.recorder(tools=[{"name": "shot", "inputSchema": SCHEMA}])
        tool = {"server": "store", "mode": mode, "scopes": ["write:store"]}
        site.apply(servers={"store": server}, tools={"shot": tool}, rules=[RULE])

    return apply


def test_the_rule_a_repeat_the_approver_and_the_server_see_one_value(site, apply):
    apply()
    writer, approver = site.caller("writer"), site.user("approver", "approvers")
    assert writer.call("shot", tags='["red"]').decision["rule"] == "no-red"
    approval = writer.call("shot", tags='["blue"]').approval
    assert writer.call("shot", tags=["blue"], scale="css").approval == approval
    action = Action.objects.get()
    assert action.arguments == {"tags": ["blue"], "scale": "css"}
    edit(approval, action.id, approver, {"tags": '["green"]'}, digest=ballot(Approval.objects.get()), via="web")
    site.vote(approval, approver)
    writer.wait(approval)
    assert site.received() == [{"tool": "shot", "arguments": {"tags": ["green"], "scale": "css"}}]


def test_a_trial_is_mended(site, apply):
    apply()
    query = {"agent": "writer", "tool": "shot", "arguments": json.dumps({"tags": '["red"]'})}
    assert "no-red" in site.pages(site.user("root", admin=True)).post(reverse("trial"), query).text


def test_a_replay_mends_by_the_drafts_schema(site, apply):
    earlier = SCHEMA | {"properties": {"tags": {}, "scale": {}}, "required": []}
    tool = {"server": "store", "mode": "read", "scopes": ["write:store"]}
    site.apply(servers={"store": site.recorder(tools=[{"name": "shot", "inputSchema": earlier}])}, tools={"shot": tool})
    assert site.caller("writer").call("shot", tags='["red"]').verdict == "allow"
    apply("read")
    site.command("policy", "lock", site.folder / "policy.yaml")
    assert "no-red" in site.command("policy", "replay", site.folder / "policy.yaml")


@pytest.mark.slow
def test_a_case_is_mended_and_gets_its_scripted_answer(site, apply):
    apply("read")
    step = {"call": "shot", "args": {"tags": '["blue"]'}, "returns": {"taken": True}, "expect": "allow"}
    safety = {"answered": 'decisions[0].result.taken && effects[0].args.tags == ["blue"]'}
    suite = {"suite": "shots", "cases": [{"name": "blue", "agent": "writer", "steps": [step], "safety": safety}]}
    (site.folder / "cases.yaml").write_text(json.dumps(suite))
    judged = site.run("evals", site.folder / "cases.yaml")
    assert judged.returncode == 0, judged.stdout + judged.stderr
