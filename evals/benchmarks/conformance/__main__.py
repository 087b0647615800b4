"""Runs the suite's required server scenarios for two revisions. It exits 0 only if enough pass in each."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import httpx2
from ruamel.yaml import YAML

from evals.benchmarks.conformance import fixture

PACKAGE, VERSION = "@modelcontextprotocol/conformance", "0.2.0-alpha.12"
REVISIONS = ("2025-11-25", "2026-07-28")
TARGET = 21
# The suite's HTTP library needs it.
OLDEST_NODE = (20, 18, 1)
NODE = ["node", "--import", Path(__file__).with_name("node20.mjs").as_uri()]


def main() -> int:
    if not _has_node():
        print(
            f"The suite needs Node.js {'.'.join(map(str, OLDEST_NODE))} or later, with npm, on PATH.", file=sys.stderr
        )
        return 2
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        install = ["npm", "install", "--loglevel=error", "--ignore-scripts", "--prefix", name, f"{PACKAGE}@{VERSION}"]
        subprocess.run(install, check=True)
        suite, url = folder / "node_modules" / PACKAGE, _serve(folder, stack)
        faults = {revision: _run(suite, url, revision, folder / revision) for revision in REVISIONS}
    for revision, scenarios in faults.items():
        for scenario, fault in scenarios.items():
            print(f"{revision} {scenario}: {fault or 'passed'}")
    passed = {revision: sum(not fault for fault in faults[revision].values()) for revision in REVISIONS}
    figures = ", ".join(f"{passed[each]} of {len(faults[each])} for {each}" for each in REVISIONS)
    print(f"Scenarios passed: {figures} (target: {TARGET} in each)")
    return 0 if min(passed.values()) >= TARGET else 1


def _has_node() -> bool:
    if not (shutil.which("node") and shutil.which("npm")):
        return False
    version = subprocess.check_output(["node", "--version"], text=True)
    return tuple(map(int, re.findall(r"\d+", version))) >= OLDEST_NODE


def _serve(folder: Path, stack: ExitStack) -> str:
    scoped = {"scopes": ["read:fixture"]}
    policy = {
        "version": 1,
        "servers": {"fixture": {"command": [sys.executable, fixture.__file__], "resources": scoped, "prompts": scoped}},
        "tools": {name: {"server": "fixture", "mode": "read", **scoped} for name in fixture.TOOLS},
        "agents": {"suite": scoped},
    }
    (folder / "policy.yaml").write_text(json.dumps(policy))
    # No setting of a real installation may reach this one, least of all its database.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GOVSITE_")}
    env["GOVSITE_HOME"] = str(folder / "home")
    govsite = [sys.executable, "-m", "govsite"]
    subprocess.check_output([*govsite, "policy", "apply", str(folder / "policy.yaml")], env=env)
    env["CONFORMANCE_KEY"] = subprocess.check_output([*govsite, "keys", "create", "suite"], env=env, text=True).strip()
    command = [sys.executable, "-m", "evals.benchmarks.conformance.keyed"]
    process = stack.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
    stack.callback(process.terminate)
    assert process.stdout is not None
    address = f"http://127.0.0.1:{int(process.stdout.readline())}"
    httpx2.get(f"{address}/healthz", timeout=60, trust_env=False).raise_for_status()
    return f"{address}/mcp"


def _run(suite: Path, url: str, revision: str, results: Path) -> dict[str, str]:
    """Each required scenario, with why it did not pass. The suite's own exit status says only whether all did."""
    command = [*NODE, str(suite / "dist/index.js"), "server", "--url", url, "--requirements", revision]
    subprocess.run([*command, "--output-dir", str(results)], stdout=subprocess.DEVNULL, check=False)
    required = YAML(typ="safe").load(suite / "requirements" / f"{revision}.yaml")["server"]
    return {scenario: fault_of(results, scenario) for scenario in required}


def fault_of(results: Path, scenario: str) -> str:
    """A warning counts against a scenario, and so does having no check that succeeded."""
    files = results.glob(f"server-{scenario}-[0-9][0-9][0-9][0-9]-*/checks.json")
    checks = [check for file in files for check in json.loads(file.read_bytes())]
    faults = [
        f"{check['status']} {check['id']}: {' '.join(check.get('errorMessage', '').split())[:160]}"
        for check in checks
        if check["status"] in ("FAILURE", "WARNING")
    ]
    return "; ".join(faults) or ("" if any(check["status"] == "SUCCESS" for check in checks) else "no check succeeded")


if __name__ == "__main__":
    sys.exit(main())
