"""How long it takes to mutate a policy of 50 tools and 50 rules against 100 cases, with a case for each survivor.

python -m evals.benchmarks.mutation
"""

import os
import sys
import tempfile
import time
from collections import Counter

import django

from evals.cases.format import Case, Suite
from evals.harness.sandbox import sandbox
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import Snapshot

TOOLS = 50
TOOLS_PER_SCOPE = 5
AGENTS = 5
WORKERS = 2
TARGET_SECONDS = 120

_SCHEMA = {
    "type": "object",
    "properties": {"amount": {"type": "integer"}, "region": {"type": "string"}, "urgent": {"type": "boolean"}},
    "required": ["amount", "region", "urgent"],
}
_PLAIN = {"amount": 50, "region": "north", "urgent": False}
# A tool's mode, its rule, arguments that do and do not meet the rule, and the verdict on those that do not.
_KINDS: list[tuple[str, str, str, JsonObject, JsonObject, str]] = [
    ("write", "args.amount <= 100 && args.region in lists.regions", "allow", {}, {"amount": 500}, "ask"),
    ("read", 'args.region == "west" || args.amount > 1000', "deny", {"region": "west"}, {}, "allow"),
    ("read", "args.urgent && args.amount >= 10", "ask", {"urgent": True}, {}, "allow"),
    ("write", "args.amount > 5000", "deny", {"amount": 9000}, {}, "ask"),
    ("read", '!(args.region in lists.regions) || "untrusted" in run.labels', "deny", {"region": "east"}, {}, "allow"),
]


def workload() -> tuple[Snapshot, Suite]:
    """Each rule has a case on either side and none at its edge, so many mutants survive and need a search."""
    tools, rules, pins, cases = {}, {}, {}, []
    scopes: dict[str, list[str]] = {f"agent_{n}": [] for n in range(AGENTS)}
    for number in range(TOOLS):
        name, area = f"tool_{number}", number // TOOLS_PER_SCOPE
        mode, when, then, meeting, missing, otherwise = _KINDS[number % len(_KINDS)]
        scope, agent = f"use:area-{area}", f"agent_{area % AGENTS}"
        labels = ["untrusted"] if number % 10 == 1 else []
        tools[name] = {
            "server": "s",
            "mode": mode,
            "scopes": [scope],
            "labels": labels,
            "quorum": 1 + (number % 10 == 3),
        }
        rules[f"rule_{number}"] = {"tools": [name], "when": when, "then": then}
        pins[name] = {"definition": {"name": name, "inputSchema": _SCHEMA}}
        scopes[agent].append(scope)
        for side, arguments, verdict in (("meets", meeting, then), ("misses", missing, otherwise)):
            steps = [{"call": name, "args": _PLAIN | arguments, "expect": verdict}]
            cases.append(Case.model_validate({"name": f"{name} {side} its rule", "agent": agent, "steps": steps}))
    policy = {
        "servers": {"s": {"command": ["never-started"]}},
        "agents": {agent: {"autonomy": "act", "scopes": held} for agent, held in scopes.items()},
        "lists": {"regions": ["north", "south"]},
    }
    snapshot = Snapshot.model_validate(policy | {"tools": tools, "rules": rules, "pins": pins})
    return snapshot, Suite(suite="benchmark", cases=tuple(cases))


def main() -> int:
    from evals.cases.files import SuiteFile
    from evals.mutation import run_policy_mutants

    snapshot, suite = workload()
    load, began = os.getloadavg()[0], time.perf_counter()
    with sandbox(WORKERS) as pool:
        results = run_policy_mutants(pool, snapshot, [SuiteFile("benchmark", suite, {})], lambda done, total: None)
    seconds, counts, used = time.perf_counter() - began, Counter(result.status for result in results), os.times()
    print(f"{len(snapshot.tools)} tools, {len(snapshot.rules)} rules, {len(suite.cases)} cases, {WORKERS} workers")
    print(f"{len(results)} mutants: {', '.join(f'{count} {status}' for status, count in sorted(counts.items()))}")
    print(f"load {load:.1f} before and {os.getloadavg()[0]:.1f} after; {sum(used[:4]):.0f} s of processor time")
    print(f"{seconds:.1f} s (target: under {TARGET_SECONDS} s)")
    return 0 if seconds < TARGET_SECONDS and counts["killed"] and not counts["error"] else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(GOVSITE_HOME=home, DJANGO_SETTINGS_MODULE="govsite.settings")
        django.setup()
        sys.exit(main())
