"""`govsite cases add`."""

import json
import re
import shutil
import sys

import pytest

from tests.evals.gate.project import POLICY, case, govsite
from tests.rig.programs import CHECKOUT


def add(project, *options):
    return govsite("cases", "add", project.cases, "--policy", project.policy, *options)


def files(project):
    return {path.name: path.read_text() for path in project.cases.iterdir()}


def test_it_leaves_every_file_as_it_is_and_a_second_run_adds_nothing(project):
    project.write(case("mine"), file="offered.yaml")
    before = files(project)
    status, out, _ = add(project)
    assert (status, 'clerk: balance is denied (no_payroll): {"account":"payroll"}' in out) == (0, True)
    after = files(project)
    assert (after.keys() - before.keys(), after.items() > before.items()) == ({"offered-2.yaml"}, True)
    assert project.evals("--strict").status == 0
    assert ("Nothing was added" in add(project).out, files(project)) == (True, after)


def test_it_does_not_vouch_for_a_change_that_a_case_has_caught(project):
    project.write(case("payroll is open", "payroll"))
    status, _, err = add(project)
    assert (status, "accounts.yaml, line 4" in err, list(files(project))) == (2, True, ["accounts.yaml"])


def test_a_file_or_an_unknown_kind_is_bad_input(project):
    assert "is no folder" in govsite("cases", "add", project.cases / "accounts.yaml", "--policy", project.policy).err
    assert "no kind of mutant named 'rule'" in add(project, "--only", "rule").err


def test_a_policy_with_no_mutant_still_gets_a_case_that_can_fail(project):
    shutil.rmtree(project.cases)
    project.policy.write_text(POLICY.partition("rules:")[0])
    assert (add(project).status, project.evals("--strict").status) == (0, 0)
    assert "writes: ask" in files(project)["offered.yaml"]


SERVER = """
import json, sys
about = {"name": "s", "version": "1"}
for line in sys.stdin:
    request = json.loads(line)
    answers = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
        "tools/list": {"tools": json.load(open(sys.argv[1]))},
    }
    known = answers.get(request["method"])
    reply = {"result": known} if known else {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
"""
RULES = [
    ("drafts", "create_item_0", 'args.name.startsWith("draft/")', "allow"),
    ("scratch", "update_item_1", 'under(args.name, "/srv/scratch")', "allow"),
    ("small", "create_item_2", "args.count <= 100", "allow"),
    ("keep", "delete_*", 'args.name == "main"', "deny"),
    ("secrets", "get_item_3", r'args.name.matches(r"^key-\d+$")', "ask"),
]


def write_large_policy(folder):
    schema = {"type": "object", "properties": {"name": {"type": "string"}, "count": {"type": "integer"}}}
    modes = {"get": "read", "show": "read", "create": "write", "update": "write", "delete": "write"}
    tools = {f"{verb}_item_{number}": mode for verb, mode in modes.items() for number in range(40)}
    listed = [{"name": name, "inputSchema": schema | {"required": ["name", "count"]}} for name in tools]
    (folder / "tools.json").write_text(json.dumps(listed))
    (folder / "server.py").write_text(SERVER)
    policy = {
        "version": 1,
        "servers": {"s": {"command": [sys.executable, str(folder / "server.py"), str(folder / "tools.json")]}},
        "tools": {name: {"server": "s", "mode": mode, "scopes": [f"{mode}:s"]} for name, mode in tools.items()},
        "agents": {"assistant": {"autonomy": "act", "scopes": ["read:s", "write:s"]}},
        "rules": [{"name": name, "tools": [tool], "when": when, "then": then} for name, tool, when, then in RULES],
    }
    (folder / "policy.yaml").write_text(json.dumps(policy))
    return policy


@pytest.mark.slow
def test_the_manuals_three_commands_take_200_tools_from_no_cases_to_a_passing_gate_in_under_60_lines(
    project, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    policy = write_large_policy(tmp_path)
    commands = re.search(r"```sh\n(.*?)```", (CHECKOUT / "docs/mutation.md").read_text(), re.DOTALL)[1].splitlines()
    assert (len(policy["tools"]), len(policy["rules"]), len(commands)) == (200, 5, 3)

    outcomes = [govsite(*command.partition("#")[0].split()[1:]) for command in commands]
    printed = "".join(outcome.err + outcome.out for outcome in outcomes)
    assert [outcome.status for outcome in outcomes] == [0, 0, 0], printed
    assert len(printed.splitlines()) < 60 and max(map(len, printed.splitlines())) <= 120, printed
    counts = re.findall(r"(\w+) mutants +(\d+) of (\d+) killed\n", printed)
    assert [(kind, killed == tried) for kind, killed, tried in counts] == [("Policy", True), ("Widened", True)]
    assert int(counts[0][1]) > 120

    policy["tools"]["update_item_39"]["mode"] = "read"
    (tmp_path / "policy.yaml").write_text(json.dumps(policy))
    status, out, _ = govsite(*commands[-1].partition("#")[0].split()[1:])
    assert (status, "update_item_39 is a read" in out) == (1, True)
