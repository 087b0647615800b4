"""What a server of one revision sends reaches a client of any other."""

import json

import jsonschema_rs
import pytest
from mcp_types.methods import serialize_server_result

from gateway.mcp import revisions
from tests.e2e.clients import python_sdk, typescript_sdk
from tests.rig.serving import eventually

LEGACY, MODERN = "2025-11-25", "2026-07-28"
ANY = {"type": "object"}
NUMBERS = {"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}
TEXT = [{"type": "text", "text": "as text"}]
READ = {"server": "store", "mode": "read", "scopes": ["read:store"]}
HOLDING = {"writer": {"hold": "1m"}}


def scripted(name, content, schema=None):
    result = {"content": TEXT, "structuredContent": content}
    return {"name": name, "inputSchema": ANY, "outputSchema": schema, "x-result": result}


@pytest.mark.parametrize(
    ("connect", "flavour", "wraps"),
    [
        (python_sdk, "legacy", True),
        (python_sdk, "auto", False),
        pytest.param(typescript_sdk, "v1", True, marks=pytest.mark.slow),
        pytest.param(typescript_sdk, "v2-modern", False, marks=pytest.mark.slow),
    ],
)
def test_real_clients_accept_results_that_are_not_objects(site, connect, flavour, wraps):
    cases = {
        "numbers": ([1, 2], NUMBERS),
        "bare": ([1, 2], None),
        "zero": (0, {"type": "integer"}),
        "either": ({"a": 1}, {"anyOf": [ANY, {"type": "array"}]}),
        "nothing": (None, {"type": ["string", "null"]}),
    }
    definitions = [scripted(name, *case) for name, case in cases.items()]
    definitions.append({"name": "echo", "inputSchema": ANY | {"properties": {"any": True, "none": False}}})
    site.apply(servers={"store": site.recorder(tools=definitions)}, tools=dict.fromkeys(cases, READ))
    with connect(site.caller("reader").entry, flavour) as client:
        tools = client.tools()
        assert tools["numbers"]["outputSchema"]["type"] == ("object" if wraps else "array")
        for name, (content, _) in cases.items():
            assert client.call(name).get("structuredContent") == ({"result": content} if wraps else content)


@pytest.mark.parametrize("schema", [None, NUMBERS])
@pytest.mark.parametrize("way", ["repeat", "check", "hold"])
def test_an_approved_write_that_returns_a_list_runs_once_and_its_result_arrives(site, way, schema):
    site.apply(servers={"store": site.recorder(tools=[scripted("put", [1, 2], schema)])})
    writer = site.caller("writer")
    approval = writer.call("put").approval
    if way == "hold":
        site.apply(servers={"store": site.recorder(tools=[scripted("put", [1, 2], schema)])}, agents=HOLDING)
        with writer.opened("put", {}) as connection:
            site.vote(approval, site.user("ann", "approvers"))
            result = json.load(connection.getresponse())["result"]
    else:
        site.vote(approval, site.user("ann", "approvers"))
        eventually(lambda: site.entries(kind="outcome"))
        result = writer.call("put") if way == "repeat" else writer.wait(approval)
    assert result["structuredContent"] == {"result": [1, 2]}
    assert len(site.received()) == 1


@pytest.mark.parametrize(
    ("schema", "fits", "breaks"),
    [
        (NUMBERS, [1], ["x"]),
        (NUMBERS | {"$id": "https://example.com/numbers"}, [1], ["x"]),
        ({"type": "array", "items": {"$ref": "#"}}, [[[]]], [{"result": []}]),
        ({"const": {"$ref": "#"}}, {"$ref": "#"}, 1),
        ({"properties": {"enum": {"$ref": "#/$defs/n"}}, "$defs": NUMBERS["$defs"]}, {"enum": 1}, {"enum": "x"}),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]}, ["x", 1], [1]),
    ],
)
def test_a_wrapped_schema_admits_what_it_did(schema, fits, breaks):
    listing = revisions.listing_for(LEGACY, {"name": "t", "inputSchema": ANY, "outputSchema": schema})
    validator = jsonschema_rs.validator_for(listing["outputSchema"], offline=True)
    assert [validator.is_valid({"result": value}) for value in (fits, breaks)] == [True, False]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_odd_schemas_do_not_break_the_list(site, mode):
    odd = [{"properties": []}, {"properties": {"a": 1}}, {"required": True}, {"required": [1]}, {"$schema": 7}]
    odd += [{"properties": None, "required": None}, {"type": ["object", "null"]}]
    odd = [{}, *odd, *(ANY | schema for schema in odd)]
    definitions = [{"name": f"odd{n}", "inputSchema": schema, "outputSchema": schema} for n, schema in enumerate(odd)]
    names = [definition["name"] for definition in definitions]
    site.apply(servers={"store": site.recorder(tools=definitions)}, tools=dict.fromkeys(names, READ))
    with python_sdk(site.caller("reader").entry, mode) as client:
        assert client.tools().keys() == {"echo", "get", *names}


def test_content_that_does_not_name_its_type_arrives_only_as_text(site):
    parts = [{"text": "saved"}, {"resource": {"uri": "note://1", "blob": "eA=="}}]
    site.apply(
        servers={"store": site.recorder(tools=[{"name": "echo", "inputSchema": ANY, "x-result": {"content": parts}}])}
    )
    text = site.caller("reader").call("echo").text
    assert text.startswith("saved\n") and text.endswith("It is left out.")


def test_a_prompt_or_completion_is_brought_within_what_the_protocol_admits():
    completed = revisions.well_formed({"completion": {"values": ["v"] * 101}, "resultType": "complete"})
    assert serialize_server_result("completion/complete", MODERN, completed)["completion"]["hasMore"]
    prompt = revisions.well_formed({"messages": [{"role": "user", "content": {"text": "hello"}}]})
    assert serialize_server_result("prompts/get", LEGACY, prompt)["messages"][0]["content"]["type"] == "text"
