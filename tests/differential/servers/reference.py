"""The protocol's smaller reference servers."""

import json

from tests.differential.server import TEXT, Server, Step, call, from_npm, from_pypi, invalid

_PEOPLE = [{"name": f"Person {number}", "entityType": "person", "observations": [TEXT]} for number in range(500)]
_CUT_SHORT = {"type": "entity", "name": "Cut short", "entityType": "note", "observations": ["half \ud83e"]}
_KNOWS = {"from": "Person 1", "to": "Person 2", "relationType": "kennt"}

MEMORY = Server(
    # Without a full path it would keep its graph beside its code.
    command=lambda folder: ["env", f"MEMORY_FILE_PATH={folder}/graph.jsonl", from_npm("mcp-server-memory")],
    files={"graph.jsonl": json.dumps(_CUT_SHORT)},
    steps=lambda folder: [
        call("read_graph", "half \ud83e"),
        call("delete_entities", "deleted", entityNames=["Cut short"]),
        call("create_entities", "Person 499", entities=_PEOPLE),
        call("create_entities", '"entities": []', entities=_PEOPLE[:1]),
        call("create_relations", "kennt", relations=[_KNOWS]),
        call("add_observations", "null", observations=[{"entityName": "Person 1", "contents": ["", "null", "[1]"]}]),
        call("add_observations", "not found", observations=[{"entityName": "Nobody", "contents": []}]),
        call("open_nodes", "kennt", names=["Person 1", "Person 2"]),
        call("delete_entities", "deleted", entityNames=["Person 2"]),
        call("search_nodes", "Person 499", query="世界"),
        Step("tools/call", {"name": "read_graph"}, "Person 499"),
        Step("resources/list", {}, "memory://"),
        Step("resources/read", {"uri": "memory://knowledge-graph"}, "Person 499"),
    ],
)


def _thought(shows, number, **more):
    usual = {"thought": TEXT, "thoughtNumber": number, "totalThoughts": 2, "nextThoughtNeeded": True}
    return call("sequentialthinking", shows, **usual | more)


THINKING = Server(
    command=lambda folder: [from_npm("mcp-server-sequential-thinking")],
    env={"DISABLE_THOUGHT_LOGGING": "true"},
    steps=lambda folder: [
        _thought('"thoughtHistoryLength": 1', 1),
        _thought('"thoughtHistoryLength": 2', 1),
        _thought("größer", 2, branchFromThought=1, branchId="größer"),
        _thought('"nextThoughtNeeded": false', 3, nextThoughtNeeded="false"),
        _thought('"thoughtNumber": 4', 4.0),
        _thought("9007199254740991", 2**53 - 1),
        invalid("thoughtNumber", _thought("Invalid arguments", 0)),
        invalid("thoughtNumber", _thought('"thoughtNumber": 5', "5")),
    ],
)

TIME = Server(
    command=lambda folder: [from_pypi("python-sdk-2", "mcp-server-time"), "--local-timezone", "Asia/Tokyo"],
    stateless=True,
    varying=[r"\d{4}-\d\d-\d\d(?=T)", r"(?<=T)[\d:]{8}(?=\+00:00)", r"[A-Z][a-z]+day"],
    steps=lambda folder: [
        call("get_current_time", "+00:00", timezone="UTC"),
        call("convert_time", "-3.25h", source_timezone="Asia/Tokyo", time="16:30", target_timezone="Asia/Kathmandu"),
        call("convert_time", "Invalid time", source_timezone="UTC", time="25:00", target_timezone="UTC"),
        call("get_current_time", "Invalid timezone", timezone="Mittelerde/Auenländ"),
    ],
)
