"""`policy apply --gate`."""

import json

import pytest

from evals.models import EvalRun
from evals.subjects import policy_digest
from gateway.models import Tool
from gateway.refusals import Refused
from gateway.registry.applying import apply_file
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy
from tests.evals.gate.project import PAYROLL, POLICY, govsite


def gated(project):
    return govsite("policy", "apply", project.policy, "--gate", project.cases)


def test_a_policy_that_passes_is_applied_and_one_that_fails_changes_nothing(project):
    project.write(PAYROLL)
    assert gated(project).status == 0
    assert EvalRun.objects.get().policy_digest == policy_digest(current_policy().snapshot)
    before = (project.site.entries(), govsite("policy", "export").out)

    project.policy.write_text(POLICY.replace('"payroll"', '"pay-roll"'))
    status, _, err = gated(project)
    assert (status, "line 4: accounts: payroll is closed" in err, "was not applied" in err) == (1, True, True)
    assert (project.site.entries(), govsite("policy", "export").out) == before


def test_a_gate_with_no_cases_applies_nothing(project):
    (project.cases / "accounts.yaml").unlink()
    assert (gated(project).status, current_policy().version) == (2, 0)


def test_the_gate_sees_the_definitions_that_applying_would_pin(project):
    tools = {"echo": {"server": "store", "mode": "read", "scopes": ["read:store"]}}
    policy = {
        "servers": {"store": project.site.recorder()},
        "tools": tools,
        "agents": {"a": {"scopes": ["read:store"]}},
    }
    project.lock.unlink()
    project.policy.write_text(json.dumps({"version": 1} | policy))
    project.write({"name": "echo is listed", "agent": "a", "steps": [{"list": "tools", "expect": ["echo"]}]})
    assert gated(project).status == 0
    assert EvalRun.objects.get().policy_digest == policy_digest(current_policy().snapshot)


def test_editing_the_file_while_the_gate_runs_does_not_change_what_is_applied(project):
    apply_file(project.policy, actor="test", gate=lambda *_: project.policy.write_text("version: 1"))
    assert current_policy().snapshot.rules["no_payroll"].active


def test_a_change_during_the_gate_refuses_the_file_only_if_it_alters_what_was_judged(project):
    def add_a_tool(*_):
        with governed_change("test"):
            Tool.objects.create(name="later", server=Tool.objects.get().server, active=False)

    apply_file(project.policy, actor="test")
    project.policy.write_text(POLICY.replace("then: deny", "then: ask"))
    with pytest.raises(Refused, match="changed while the gate ran"):
        apply_file(project.policy, actor="test", gate=add_a_tool)
    assert current_policy().snapshot.rules["no_payroll"].then == "deny"

    apply_file(project.policy, actor="test", gate=lambda *_: project.site.key("clerk"))
    assert current_policy().snapshot.rules["no_payroll"].then == "ask"
