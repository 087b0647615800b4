"""The examples on the manual's page about the Python API, run as they are printed."""

import json
import re
import sys

import pytest

from evals.rubric.criteria import Criterion
from evals.rubric.verdicts import judged
from tests.rig.programs import CHECKOUT, output_of

PAGE = (CHECKOUT / "docs/python.md").read_text(encoding="utf-8")
AGENT, GATE, JUDGE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_the_agent_leaves_a_plan_for_review(site, capsys):
    tools = {
        "read_issue": {"server": "store", "remote_name": "echo", "mode": "read", "scopes": ["read:issue"]},
        "propose_issue_note": {"server": "store", "scopes": ["write:note"]},
    }
    server = site.recorder(tools=[{"name": "propose_issue_note", "inputSchema": {"type": "object"}}])
    reporter = {"autonomy": "propose", "scopes": ["read:issue", "write:note"]}
    site.apply(servers={"store": server}, tools=tools, agents={"reporter": reporter})
    exec(AGENT, {})
    assert re.fullmatch(r"awaiting_review http://\S+/approvals/apr_\w+/\n", capsys.readouterr().out)
    assert [call["arguments"] for call in site.received()] == [{"issue_id": "ISSUE-2"}]


@pytest.mark.slow
def test_the_gate_runs_in_a_script_of_its_own(site):
    site.apply()
    case = {"name": "reads", "agent": "reader", "steps": [{"call": "echo", "expect": "allow"}]}
    (site.folder / "cases").mkdir()
    (site.folder / "cases/reads.yaml").write_text(json.dumps({"suite": "reads", "cases": [case]}))
    (site.folder / "script.py").write_text(GATE)
    env = {name: value for name, value in site.env.items() if name != "DJANGO_SETTINGS_MODULE"}
    printed = output_of(sys.executable, "script.py", cwd=site.folder, env=env)
    assert re.fullmatch(r"False \['mutants that survived: \d+'\]\n", printed)


@pytest.mark.parametrize(("steps", "met"), [(5, True), (6, False)])
def test_the_judge_gives_a_verdict_that_the_gate_accepts(steps, met):
    exec(JUDGE, names := {})
    trajectory = {"steps": [{"step": number + 1} for number in range(steps)]}
    [assertion] = judged(names["judge"], [Criterion(name="brief", text="It is brief.")], trajectory)
    assert assertion.holds is met
