"""How long `govsite policy replay` takes over 100,000 recorded calls, in a throwaway installation.

python -m evals.benchmarks.replay
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import django

from gateway.policy.values import JsonObject

CALLS, TARGET_SECONDS = 100_000, 30
# Each round is a screen, a payment and two reads.
ROUNDS, ROUNDS_IN_A_RUN = CALLS // 4, 25
OLD_LIMIT, NEW_LIMIT = 100, 90
TOOLS: JsonObject = {
    "screen": {"mode": "read", "remember": {"parties": "args.party"}},
    "pay": {"mode": "write"},
    "read": {"mode": "read", "labels": ["untrusted"]},
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("GOVSITE_DATABASE_URL", None)
        os.environ.update(GOVSITE_HOME=f"{folder}/home", DJANGO_SETTINGS_MODULE="govsite.settings")
        _govsite("policy", "apply", _policy(Path(folder, "old.yaml"), OLD_LIMIT))
        django.setup()
        _record()
        draft = _policy(Path(folder, "draft.yaml"), NEW_LIMIT)
        began, before = time.perf_counter(), os.times()
        report = json.loads(_govsite("policy", "replay", draft, "--json"))
        seconds, after = time.perf_counter() - began, os.times()
    used = after.children_user + after.children_system - before.children_user - before.children_system
    expected = sum(_amount(n) > NEW_LIMIT for n in range(ROUNDS))
    print(f"judged {report['judged']:,} of {CALLS:,}, changed {report['changed']:,} of an expected {expected:,}")
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}, processor time {used:.1f} s")
    print(f"replay of {CALLS:,} calls (target {TARGET_SECONDS} s): {seconds:.1f} s")
    sys.exit(0 if (report["judged"], report["changed"]) == (CALLS, expected) and seconds < TARGET_SECONDS else 1)


def _amount(number: int) -> int:
    return number % OLD_LIMIT + 1


def _policy(path: Path, limit: int) -> str:
    paying = {"tools": ["pay"]}
    policy = {
        "version": 1,
        "servers": {"bank": {"command": ["never-started"]}},
        "tools": {name: {"server": "bank", "scopes": [f"{t['mode']}:bank"], **t} for name, t in TOOLS.items()},
        "agents": {"clerk": {"autonomy": "act", "scopes": ["read:bank", "write:bank"]}},
        "rules": [
            {"name": "small", "when": f"args.amount <= {limit} && args.party in run.seen.parties", "then": "allow"}
            | paying,
            {"name": "wary", "when": '"untrusted" in run.labels && args.amount > 500', "then": "deny"} | paying,
            {"name": "no_internal", "when": 'args.party.startsWith("internal")', "then": "deny"},
        ],
        "preconditions": [
            {"name": "screened", "after": "screen", "match": {"party": "party"}, **paying}
            | {"require": {"clear": 'earlier.result.status == "clear"'}}
        ],
        "budgets": [{"name": "spend", "cost": "args.amount", "limit": 10**9, "window": "24h", **paying}],
    }
    fields = {"party": {"type": "string"}, "amount": {"type": "number"}}
    schema = {"type": "object", "properties": fields, "required": [*fields]}
    lock = {"servers": {"bank": {name: {"name": name, "inputSchema": schema} for name in TOOLS}}}
    path.write_text(json.dumps(policy))
    path.with_suffix(".lock.json").write_text(json.dumps(lock))
    return str(path)


def _record() -> None:
    """Straight into the log: the pipeline would take minutes to make the same entries."""
    from gateway.audit.log import Kind, locked_log

    result = {"content": [{"type": "text", "text": "Synthetic. " * 20}], "structuredContent": {"status": "clear"}}
    for first in range(0, ROUNDS, ROUNDS_IN_A_RUN):
        with locked_log() as log:
            for number in range(first, first + ROUNDS_IN_A_RUN):
                arguments = {"party": f"party {number}", "amount": _amount(number)}
                for tool in ("screen", "read", "read"):
                    who: JsonObject = {"agent": "clerk", "run": f"run_{first}", "tool": tool}
                    seq = log.append(Kind.CALL, payload=arguments, verdict="allow", reason="read", **who)
                    log.append(Kind.OUTCOME, payload=result, call=seq, status="done", **who)
        # A later transaction, since a screen must have finished before its payment arrives.
        with locked_log() as log:
            for number in range(first, first + ROUNDS_IN_A_RUN):
                arguments, who = {"party": f"party {number}", "amount": _amount(number)}, who | {"tool": "pay"}
                seq = log.append(Kind.CALL, payload=arguments, verdict="allow", reason="rule", rule="small", **who)
                log.append(Kind.OUTCOME, payload=result, call=seq, status="done", **who)


def _govsite(*arguments: str) -> str:
    return subprocess.check_output([sys.executable, "-m", "govsite", *arguments], stdin=subprocess.DEVNULL, text=True)


if __name__ == "__main__":
    main()
