"""The large site's policy: 200 tools, 50 rules and 20 agents, a client's own tool, and a server that people connect."""

import json
from pathlib import Path

from gateway.policy.values import JsonObject

AGENTS = [f"clerk-{number}" for number in range(20)]
READS = ["read", *(f"read_{number}" for number in range(1, 120))]
WRITES = [f"write_{number}" for number in range(1, 80)]
# These are called, and later deleted.
RETIRED = [f"retired_{number}" for number in range(5)]
# Each covers the write in the same place.
RULES = [f"limit_{name}" for name in WRITES[:49]]
AREAS = 10


def write_policy(path: Path) -> Path:
    scopes = [f"{mode}:{area}" for mode in ("read", "write") for area in ("bank", *range(AREAS))]
    reads, budget = READS + RETIRED, {"tools": ["pay"], "cost": "args.amount", "limit": 10**9}
    tools = {name: _tool("read", place) for place, name in enumerate(reads)}
    tools |= {name: _tool("write", place) for place, name in enumerate(["pay", *WRITES])}
    own = {
        "shell": _tool("write", 0) | {"server": "laptop", "read_when": "shell_reads(args.command)"},
        "inbox": _tool("read", 0) | {"server": "mail"},
    }
    policy = {
        "version": 1,
        "servers": {
            "bank": {"command": ["never-started"]},
            "laptop": {"client": "example"},
            "mail": {"command": ["never-started", "mail"], "credentials": "person", "env": {"API_TOKEN": "<token>"}},
        },
        "tools": tools | own,
        "agents": {agent: {"autonomy": "act", "scopes": scopes, "used_by": ["staff"]} for agent in AGENTS},
        "rules": [
            {"name": "small", "tools": ["pay"], "when": "args.amount <= 100", "then": "allow"},
            *(
                {"name": rule, "tools": [tool], "when": "args.amount > 1000", "then": "ask"}
                for rule, tool in zip(RULES, WRITES, strict=False)
            ),
        ],
        "budgets": [{"name": "daily", "window": "24h", **budget}, {"name": "per_party", "per": "args.party", **budget}],
    }
    fields = {"party": {"type": "string"}, "amount": {"type": "number"}}
    schema = {"type": "object", "properties": fields, "required": [*fields]}
    served = {
        server: {name: {"name": name, "description": "Synthetic. " * 20, "inputSchema": schema} for name in names}
        for server, names in (("bank", tools), ("mail", ["inbox"]))
    }
    path.write_text(json.dumps(policy))
    path.with_suffix(".lock.json").write_text(json.dumps({"servers": served}))
    return path


def _tool(mode: str, place: int) -> JsonObject:
    tool: JsonObject = {"server": "bank", "mode": mode, "scopes": [f"{mode}:{place % AREAS if place else 'bank'}"]}
    return tool | {"expires": "720h", "allowances": "8h"} if mode == "write" else tool
