"""Masking as an agent and the log see it."""

import json
import sys

import pytest

from gateway.audit.stored import payload_of
from tests.e2e.clients import python_sdk, typescript_sdk
from tests.servers import modern

SECRET = "000-12-3456"
PATTERN = {"patterns": [r"\d{3}-\d{2}-\d{4}"]}
ANY = {"type": "object"}


def stored(site):
    return json.dumps([payload_of(entry["seq"]) for entry in site.entries(kind="outcome")])


def echo_as(site, mask, **definition):
    server = site.recorder(tools=[{"name": "echo", "inputSchema": ANY, **definition}])
    site.apply(servers={"store": server}, tools={"echo": {"mask": mask}})


@pytest.mark.parametrize("mask", [PATTERN, {"fields": ["tax_id"]}])
def test_a_secret_in_text_structured_content_and_an_error_is_masked_as_is_the_stored_copy(site, mask):
    text = [{"type": "text", "text": f"{SECRET} is blocked"}]
    echo_as(site, mask, **{"x-result": {"content": text, "structuredContent": {"tax_id": SECRET}, "isError": True}})
    answer = site.caller("reader").call("echo")
    assert (answer.text, answer["structuredContent"]) == ("[masked] is blocked", {"tax_id": "[masked]"})
    assert "[masked] is blocked" in stored(site) and SECRET not in stored(site)


@pytest.mark.parametrize("mask", [PATTERN, {"fields": ["tax_id"]}])
def test_a_protocol_error_does_not_carry_the_secret(site, mask):
    echo_as(site, mask, **{"x-error": {"code": -32000, "message": f"{SECRET} is blocked"}})
    answer = site.caller("reader").call("echo")
    assert answer["isError"] and SECRET not in json.dumps(answer) + stored(site)


def test_prose_is_withheld_from_a_tool_with_masked_fields(site):
    echo_as(site, {"fields": ["tax_id"]}, **{"x-result": {"content": [{"type": "text", "text": f"It is {SECRET}"}]}})
    answer = site.caller("reader").call("echo")
    assert answer["isError"] and "cannot be located" in answer.text
    assert SECRET not in json.dumps(answer) + stored(site)


def test_an_approved_write_is_masked_when_it_is_collected(site):
    site.apply(tools={"put": {"mask": {"fields": ["value"]}}})
    writer = site.caller("writer")
    approval = writer.call("put", key="a", value=SECRET).approval
    site.vote(approval, site.user("alex", "approvers"))
    answer = json.dumps(writer.wait(approval))
    assert "[masked]" in answer and SECRET not in answer + stored(site)


@pytest.mark.parametrize("connect", [python_sdk, lambda entry: typescript_sdk(entry, "v1")], ids=["python", "node"])
def test_a_masked_result_passes_a_clients_schema_check(site, connect):
    properties = {"tax_id": {"type": "integer"}, "mail": {"type": "string", "format": "email"}}
    schema = ANY | {"properties": properties, "required": list(properties)}
    echo_as(site, {"fields": list(properties)}, outputSchema=schema)
    entry = {"url": f"{site.serve()}/mcp", "headers": {"Authorization": f"Bearer {site.key('reader')}"}}
    with connect(entry) as client:
        assert client.tools()["echo"]["outputSchema"]["properties"].keys() == properties.keys()
        answer = client.call("echo", tax_id=123456, mail="sample@example.com")
    assert answer["structuredContent"] == {"tax_id": "[masked]", "mail": "[masked]"}


@pytest.mark.slow
def test_a_masked_tool_relays_the_figures_of_its_progress_and_not_the_message(site):
    tool = {"server": "modern", "remote_name": "progress", "mode": "read", "scopes": ["read:store"]}
    site.apply(
        servers={"modern": {"command": [sys.executable, modern.__file__]}},
        tools={"plain": tool, "masked": tool | {"mask": {"fields": ["message"]}}},
    )
    reader = site.caller("reader")
    call = {"arguments": {"message": SECRET}, "_meta": {"progressToken": 1}}
    plain, masked = (reader.post("tools/call", call | {"name": name}).text for name in ("plain", "masked"))
    assert [SECRET in line for line in plain.splitlines() if "notifications/progress" in line] == [True]
    assert "notifications/progress" in masked and SECRET not in masked
