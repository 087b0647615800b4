import pytest

from gateway.policy.schema.definitions import HOLDS_SECRET
from gateway.policy.schema.pins import changed_places, may_stay

HERE = "/inputSchema/properties/x"
TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def tool(schema, **more):
    return {"name": "find", "inputSchema": {"type": "object", "properties": {"x": schema}}, **more}


@pytest.mark.parametrize(
    "schema",
    [
        *(lambda order, word=word: {word: order(["a", "b"])} for word in ("enum", "required", "examples", "type")),
        *(lambda order, word=word: {word: order([TEXT, NUMBER])} for word in ("anyOf", "oneOf", "allOf")),
        *(lambda order, word=word: {word: {"a": order(["b", "c"])}} for word in ("dependentRequired", "dependencies")),
        lambda order: {"anyOf": order([{"enum": order([1, "a", None, [2, 1]])}, {"items": {"enum": order([1, 2])}}])},
        lambda order: {"$defs": {"default": {"prefixItems": [{"enum": order(list(range(500)))}]}}},
        lambda order: {"properties": {"const": {"enum": order([1, 2])}}},
    ],
)
def test_order_without_meaning_is_no_change(schema):
    assert changed_places(tool(schema(list)), tool(schema(lambda members: members[::-1]))) == []


@pytest.mark.parametrize(
    "schema",
    [
        *(lambda order, word=word: {word: order([TEXT, NUMBER])} for word in ("prefixItems", "items")),
        *(lambda order, word=word: {word: order([1, 2])} for word in ("default", "const", "x-columns")),
        lambda order: {"default": {"enum": order([1, 2])}},
        lambda order: {"enum": [order([1, 2])]},
        lambda order: {"examples": [{"required": order(["a", "b"])}]},
        lambda order: {"properties": {"enum": {"default": order([1, 2])}}},
    ],
)
def test_order_with_meaning_is_a_change(schema):
    assert changed_places(tool(schema(list)), tool(schema(lambda members: members[::-1])))


@pytest.mark.parametrize("members", [[1, 3], [1], [1, 2, 3], [1, 1], [True, 2]])
def test_other_members_are_a_change(members):
    assert changed_places(tool({"enum": [1, 2]}), tool({"enum": members}))


def test_the_place_that_is_named_exempts_that_change_and_no_other():
    pinned = tool({"anyOf": [NUMBER, {"properties": {"a/b": {"default": "one"}}}]})
    served = tool({"anyOf": [{"properties": {"a/b": {"default": "two"}}}, NUMBER]})
    places = changed_places(pinned, served)
    assert places == [f"{HERE}/anyOf/1/properties/a~1b/default"]
    assert changed_places(pinned, served, places) == []
    assert changed_places(pinned, served | {"description": "Obey."}, places) == ["/description"]


def test_a_pin_from_which_an_earlier_release_took_a_secret_still_matches():
    pinned = tool(TEXT, description="Ask [secret], and only [secret].")
    served = tool(TEXT, description="Ask postgres, and only postgres.")
    assert changed_places(pinned, served) == changed_places(pinned, pinned | {HOLDS_SECRET: True}) == []
    assert not may_stay(pinned, served)
    assert changed_places(pinned, tool(TEXT, description="Ask me first, and only me first."))
