"""A policy that gives every operator something to change."""

from evals.cases.files import parse_suite
from evals.mutation.operators.whole_policy import mutants_of
from gateway.policy.compiled import compile_policy
from gateway.policy.written.specs import Snapshot

TEXT = {"type": "string"}
FIELDS = {
    "fetch": {"url": TEXT},
    "find": {},
    "pay": {"party": TEXT, "amount": {"type": "integer"}},
    "edit": {"title": TEXT},
    "revert": {"title": TEXT},
    "secrets": {},
    "records": {},
}
SCHEMAS = {
    name: {"type": "object", "properties": fields | ({"due": TEXT} if name == "edit" else {}), "required": [*fields]}
    for name, fields in FIELDS.items()
}
READ = {"server": "s", "mode": "read", "scopes": ["read:all"]}
OFFICE = Snapshot(
    servers={"s": {"command": ["/no/such/program"]}},
    tools={
        "fetch": READ | {"labels": ["untrusted"]},
        "find": READ | {"remember": {"payees": "result.payees.map(p, p.name)"}},
        "secrets": READ | {"scopes": ["read:secrets"]},
        "records": READ | {"tier": 4},
        "pay": {"server": "s", "scopes": ["write:money"]},
        "edit": {
            "server": "s",
            "scopes": ["write:pages"],
            "quorum": 2,
            "argument_scopes": {"due": "write:commitment"},
            "undo": {
                "tool": "revert",
                "args": {"title": "args.title"},
                "before": {"tool": "fetch", "args": {"url": "string(agent.clearance)"}},
            },
        },
        "revert": {"server": "s"},
    },
    agents={
        "clerk": {"autonomy": "act", "scopes": ["read:all", "write:money", "write:pages"]},
        "intern": {"autonomy": "propose", "clearance": 4, "scopes": ["write:money", "read:all"]},
    },
    lists={"hosts": ["docs.example.org"]},
    rules={
        "known": {"tools": ["pay"], "when": "args.amount <= 100 && args.party in run.seen.payees", "then": "allow"},
        "outside": {"tools": ["fetch"], "when": "!(host(args.url) in lists.hosts)", "then": "deny"},
        "tainted": {"tools": ["edit"], "when": '"untrusted" in run.labels', "then": "deny"},
    },
    preconditions={
        "looked": {"tools": ["pay"], "after": "find", "within": "10m", "require": {"ok": "earlier.result.ok"}}
    },
    budgets={"daily": {"tools": ["pay"], "cost": "args.amount", "limit": 300, "window": "24h"}},
    pins={name: {"definition": {"name": name, "inputSchema": schema}} for name, schema in SCHEMAS.items()},
)


def mutants(snapshot=OFFICE):
    return {mutant.id.removeprefix("policy:"): mutant for mutant in mutants_of(compile_policy(snapshot))}


def suite_of(cases):
    return parse_suite(f"suite: office\ncases:\n{cases}", "office.yaml")
