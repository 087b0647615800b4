import pytest

from gateway.policy.decide import mend
from gateway.policy.decisions import Call
from tests.policy.examples import decision, policy

LIST, TEXT, NULL = {"type": "array"}, {"type": "string"}, {"type": "null"}
SHOT = {"type": "object", "properties": {"scale": TEXT | {"default": "css"}, "tags": LIST}, "required": ["scale"]}


def taking(x):
    # Without `id` no call fits, so each is looked at.
    return {"type": "object", "properties": {"x": x}, "required": ["id"], "$defs": {"shot": SHOT}}


def mended(compiled, arguments):
    return mend(compiled, Call("bot", "issue", arguments), depth=8).arguments


def shape(kind, size):
    return {"properties": {"kind": {"const": kind}, "size": {"default": size}}, "required": ["kind", "size"]}


@pytest.mark.parametrize(
    ("x", "sent", "read"),
    [
        (LIST, ' ["red", 1.5, 9007199254740993]', ["red", 1.5, 9007199254740993]),
        ({"type": ["array", "null"]}, "[]", []),
        ({"anyOf": [{"$ref": "#/$defs/shot"}, NULL]}, '{"tags": "[1]"}', {"tags": [1], "scale": "css"}),
        ({"items": SHOT}, [{}, {"scale": "device"}], [{"scale": "css"}, {"scale": "device"}]),
        ({"additionalProperties": LIST}, {"a": "[1]"}, {"a": [1]}),
        ({"prefixItems": [TEXT, LIST]}, ["[1]", "[1]"], ["[1]", [1]]),
        ({"oneOf": [shape("a", 1), shape("b", 2)]}, {"kind": "b"}, {"kind": "b", "size": 2}),
    ],
)
def test_text_for_a_list_is_parsed_and_a_required_default_is_filled_in(x, sent, read):
    assert mended(policy(schema=taking(x)), {"x": sent}) == {"x": read}


@pytest.mark.parametrize(
    ("x", "sent"),
    [
        *((x, "[1]") for x in ({}, TEXT, {"anyOf": [LIST, TEXT]}, {"anyOf": [LIST, {}]}, {"type": "object"})),
        *((LIST, text) for text in ('"[1]"', "[1", "[NaN]", "[1e999]", "[1.123456789012345678]", '["\\ud800"]')),
        *((LIST, text) for text in ("[" * 9 + "]" * 9, "[" * 9999)),
        ({"type": "integer"}, "5"),
        ({"properties": {"a": {"default": 1}}}, {}),
        ({"properties": {"a": TEXT | {"default": None}}, "required": ["a"]}, {}),
        (SHOT, {"scale": None}),
        ({"oneOf": [shape("a", 1), shape("b", 2)]}, {}),
    ],
)
def test_what_has_no_single_exact_reading_is_left_as_it_came(x, sent):
    assert mended(policy(schema=taking(x)), {"x": sent}) == {"x": sent}


def test_arguments_that_fit_are_never_changed():
    # Draft 7 ignores what stands beside a reference.
    beside = {"$ref": "#/definitions/any", "type": "array"}
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"any": {"title": "Any"}}}
    assert mended(policy(schema=schema | {"properties": {"x": beside}}), {"x": "[1]"}) == {"x": "[1]"}


def test_mending_is_no_way_round_an_argument_scope():
    fields = {"type": "object", "properties": {"status": TEXT, "note": TEXT}, "default": {"status": "a", "note": "b"}}
    schema = {"properties": {"owner": {"default": "me"}, "fields": fields}, "required": ["owner", "fields"]}
    scopes = {"owner": "write:owner", "fields.status": "write:status"}
    scoped = policy(schema=schema, tool={"argument_scopes": scopes})
    assert mended(scoped, {}) == {"fields": {"note": "b"}}
    assert decision(scoped, mended(scoped, {"fields": '{"note": "c"}'})).verdict == "allow"
    assert decision(scoped, mended(scoped, {"fields": '{"status": "c"}'})).reason == "argument_scope"
