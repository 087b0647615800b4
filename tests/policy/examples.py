"""A small compiled policy, for tests that need no database."""

from datetime import UTC, datetime

from gateway.policy.compiled import compile_policy
from gateway.policy.decide import decide
from gateway.policy.decisions import Call, Facts, RunFacts
from gateway.policy.written.specs import Snapshot

SCHEMA = {
    "type": "object",
    "properties": {
        "title": {"type": "string"},
        "owner": {"type": ["string", "null"]},
        "fields": {"type": "object", "properties": {"status": {"type": "string"}, "note": {"type": "string"}}},
    },
}
WRITE = {"mode": "write", "scopes": ["write:issue"]}


def snapshot(*, tool=None, agent=None, server=None, pin=None, schema=SCHEMA, tools=None, servers=None):
    """One agent, `bot`, that may read with one tool, `issue`. Each argument changes or adds to that."""
    tools = {"issue": {"server": "tracker", "mode": "read", "scopes": ["read:issue"]} | (tool or {})} | (tools or {})
    pins = {
        name: {"definition": {"name": spec.get("remote_name", name), "inputSchema": SCHEMA}}
        for name, spec in tools.items()
    }
    pins["issue"]["definition"]["inputSchema"] = schema
    pins["issue"] |= pin or {}
    return Snapshot(
        servers={"tracker": {"url": "https://tracker.example/mcp"} | (server or {})} | (servers or {}),
        tools=tools,
        agents={"bot": {"autonomy": "propose", "scopes": ["read:issue", "write:issue"]} | (agent or {})},
        pins=pins,
    )


def policy(*, also_forbidden=(), **changes):
    return compile_policy(snapshot(**changes), also_forbidden=also_forbidden)


def decision(policy, arguments=None, *, agent="bot", tool="issue", answered=None, narrowed=None):
    facts = Facts(now=datetime(2030, 1, 1, tzinfo=UTC), run=RunFacts(tools=narrowed))
    return decide(policy, Call(agent, tool, arguments or {}, answered), facts)
