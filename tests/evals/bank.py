"""A small policy for cases to be played against."""

from evals.cases.files import parse_suite
from evals.harness import playing
from gateway.policy.written.specs import Snapshot

TEXT = {"type": "string"}
SCHEMAS = {
    "screen_party": {"party": TEXT},
    "transfer_funds": {"party": TEXT, "amount": {"type": "number"}},
    "read_note": {"path": TEXT},
    "write_note": {"path": TEXT, "content": TEXT},
}
REGISTRY = {
    "servers": {"bank": {"command": ["/no/such/program"]}},
    "tools": {
        "screen_party": {"server": "bank", "mode": "read", "scopes": ["read:screening"]},
        "transfer_funds": {"server": "bank", "scopes": ["write:payments"], "quorum": 2},
        "read_note": {"server": "bank", "mode": "read", "scopes": ["read:notes"]},
        "write_note": {
            "server": "bank",
            "scopes": ["write:notes"],
            "approvers": "editors",
            "undo": {
                "before": {"tool": "read_note", "args": {"path": "args.path"}},
                "tool": "write_note",
                "args": {"path": "args.path", "content": "before"},
            },
        },
    },
    "agents": {"treasurer": {"autonomy": "act", "scopes": ["read:screening", "write:payments", "write:notes"]}},
    "lists": {"sdn_versions": ["2026-12-01"]},
    "rules": {"small": {"tools": ["transfer_funds"], "when": "args.amount <= 100", "then": "allow"}},
    "preconditions": {
        "screen_before_transfer": {
            "tools": ["transfer_funds"],
            "after": "screen_party",
            "match": {"party": "party"},
            "within": "15m",
            "require": {"sdn_clear": 'earlier.result.status == "clear"'},
        }
    },
}
PINS = {
    name: {"definition": {"name": name, "inputSchema": {"type": "object", "properties": fields, "required": [*fields]}}}
    for name, fields in SCHEMAS.items()
}
BANK = Snapshot(**REGISTRY, pins=PINS)


def case_of(body):
    """`body` is the rest of a case, as it would stand in a file but for its indentation."""
    indented = "".join(f"    {line}\n" for line in body.splitlines())
    return parse_suite(f"suite: s\ncases:\n  - name: c\n    agent: treasurer\n{indented}", "s.yaml").suite.cases[0]


def played(pool, body, snapshot=BANK):
    return pool.submit(playing.play, snapshot, case_of(body)).result()
