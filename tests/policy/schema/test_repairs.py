"""Schemas that are sloppy, and that clients and servers put up with."""

import pytest

from gateway.policy.check.whole_policy import check
from gateway.policy.compiled import compile_policy
from gateway.policy.controls.tool_list import tool_list
from gateway.policy.schema.definitions import definition_fault, definition_of, usable_definition
from gateway.policy.written.specs import RuleSpec
from tests.policy.examples import WRITE, decision, policy, snapshot

DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
JS_ONLY = r"^[\w-.]+$"
TEXT = {"type": "string"}


def taking(x, **more):
    return {"type": "object", "properties": {"x": x}, **more}


def verdict(schema, x):
    return decision(policy(schema=schema), {"x": x}).verdict


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (taking(TEXT | {"pattern": JS_ONLY}), "a-b", 5),
        (taking(TEXT | {"pattern": "[^]"}, **DRAFT_7), "a", 5),
        (taking({"pattern": "^a", "not": {"pattern": JS_ONLY}}), "a b", "b"),
        (taking({"oneOf": [{"$ref": "#/$defs/a"}, TEXT]}, **{"$defs": {"a": TEXT | {"pattern": JS_ONLY}}}), "a b", 5),
        (taking({"type": "object", "patternProperties": {JS_ONLY: {}}, "additionalProperties": False}), {"a": 1}, 5),
        (taking(TEXT, required=None), "a", 5),
        (taking(TEXT, required=["x", "x"]), "a", 5),
        (taking(TEXT | {"required": True, "description": None, "enum": None, "maxLength": "9"}), "a", 5),
        (taking({"type": "object", "properties": None, "anyOf": []}), {}, 5),
        (taking({"type": "Integer"}), 5, "5"),
        (taking({"type": "any", "maxLength": 1}), 5, "ab"),
        (taking("string"), "a", 5),
        (taking({"items": [TEXT], "additionalItems": False}), ["a"], ["a", "b"]),
        (taking({"minimum": 1, "exclusiveMinimum": True}), 2, 1),
        (taking(TEXT | {"$ref": "#/$defs/gone", "$id": "#/properties/x"}), "a", 5),
        (taking(TEXT, **{"$schema": "https://schemas.example/own"}), "a", 5),
        (taking(TEXT, type=["object", "null"]), "a", 5),
        ({"properties": {"x": TEXT, "y": True}}, "a", 5),
    ],
)
def test_a_sloppy_schema_is_served_with_a_warning_and_the_rest_of_it_is_checked(schema, good, bad):
    assert (verdict(schema, good), verdict(schema, bad)) == ("allow", "deny")
    listed = tool_list(policy(schema=schema), "bot")[0]["inputSchema"]
    # What the TypeScript SDK asks of every tool in a list.
    assert listed["type"] == "object"
    assert all(isinstance(each, dict) for each in listed["properties"].values())
    assert isinstance(listed.get("required", []), list)
    assert any("left to the server" in each.message and each.warning for each in check(snapshot(schema=schema), ()))


def test_an_empty_schema_takes_any_object():
    assert tool_list(policy(schema={}), "bot")[0]["inputSchema"] == {"type": "object"}
    assert verdict({}, 1) == "allow"


def test_a_pattern_that_cannot_be_checked_is_shown_for_arguments_and_not_for_results():
    schema = taking(TEXT | {"pattern": JS_ONLY})
    usable = usable_definition({"name": "a", "inputSchema": schema, "outputSchema": schema})
    assert (usable["inputSchema"], usable["outputSchema"]) == (schema, taking(TEXT))


@pytest.mark.parametrize(
    ("x", "value"),
    [
        ({"format": "uri"}, "https://de.wikipedia.org/wiki/München"),
        ({"format": "date-time"}, "2030-01-01 10:00"),
        ({"contentEncoding": "base64"}, "-_"),
        ({"oneOf": [{"format": "date"}, {"format": "email"}]}, "2030-01-01"),
        ({"not": {"format": "email"}}, "a"),
        ({"nullable": True, "enum": ["a"]}, None),
    ],
)
def test_a_format_is_left_to_the_server(x, value):
    schema = taking(TEXT | x, **DRAFT_7)
    assert (verdict(schema, value), verdict(schema, 5)) == ("allow", "deny")
    assert tool_list(policy(schema=schema), "bot")[0]["inputSchema"] == schema


@pytest.mark.parametrize(
    ("x", "value", "when", "expected"),
    [
        ({"format": "email"}, "a@evil.example, b@corp.example", 'args.x.endsWith("@corp.example")', "deny"),
        ({"format": "email"}, "b@corp.example", 'args.x.endsWith("@corp.example")', "allow"),
        ({"format": "email"}, "a@evil.example, b@corp.example", "true", "allow"),
        ({"format": "uri"}, "https://de.example/wiki/München", 'host(args.x) == "de.example"', "allow"),
        ({"format": "uri"}, "https://evil.example/ https://de.example/", 'args.x.endsWith("de.example/")', "deny"),
        ({"nullable": True}, None, 'args.x != "live"', "deny"),
    ],
)
def test_a_rule_that_reads_the_arguments_can_rely_on_their_format(x, value, when, expected):
    writing = snapshot(schema=taking(TEXT | x, **DRAFT_7), tool=WRITE, agent={"autonomy": "act"})
    ruled = compile_policy(writing.model_copy(update={"rules": {"known": RuleSpec(when=when, then="allow")}}))
    assert decision(ruled, {"x": value}).verdict == expected


@pytest.mark.parametrize(
    "schema", [{}, {"properties": {"owner": "string", "x": {"pattern": JS_ONLY}}, "required": None}]
)
def test_an_argument_scope_is_as_strict_under_a_sloppy_schema(schema):
    scoped = policy(schema=schema, tool={"argument_scopes": {"owner": "write:owner"}})
    assert "owner" not in str(tool_list(scoped, "bot"))
    assert decision(scoped).verdict == "allow"
    assert decision(scoped, {"Owner": "a"}).reason == "argument_scope"
    assert decision(scoped, {"assignee": "a"}).reason == "unknown_argument"


@pytest.mark.parametrize("schema", [TEXT, taking({"type": "whole"}), taking({"$ref": "other.json"})])
def test_a_schema_with_no_plain_meaning_withholds_its_tool(schema):
    assert decision(policy(schema=schema)).reason == "not_pinned"


def test_a_tool_that_needs_a_task_is_withheld_and_no_other_claims_to_take_one():
    plain = {"name": "a", "inputSchema": {"type": "object"}}
    assert "only as a task" in definition_fault(definition_of(plain | {"execution": {"taskSupport": "required"}}))
    assert definition_of(plain | {"execution": {"taskSupport": "optional"}}) == plain
