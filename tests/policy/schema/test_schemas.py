import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.policy.schema.arguments import explain, open_objects, resolve, unnamed_key, without
from gateway.policy.schema.definitions import compile_schema
from gateway.policy.schema.paths import ArgumentPath
from gateway.policy.values import dump

TEXT = {"type": "string"}


def record(**properties):
    return {"type": "object", "properties": properties}


def paths(*texts):
    return [ArgumentPath.parse(text) for text in texts]


UPDATE = {"$ref": "#/$defs/Update"}
ISSUE = record(
    title=TEXT,
    fields={"anyOf": [UPDATE, {"type": "null"}]},
    updates={"type": "array", "items": UPDATE},
    extra={"type": "object"},
    anything={},
) | {
    "$defs": {
        "Update": record(note=TEXT, owner={"$ref": "#/$defs/Owner"}) | {"required": ["note"]},
        "Owner": record(login=TEXT),
    }
}


def test_a_hidden_argument_leaves_no_trace():
    schema = record(title=TEXT, assignee={"$ref": "#/definitions/assignee"})
    schema["definitions"] = {"assignee": TEXT}
    schema |= {
        "required": ["title", "assignee"],
        "dependentRequired": {"assignee": ["title"], "title": ["assignee"]},
        "examples": [{"title": "t", "assignee": "x"}],
        "default": {"assignee": "x"},
        "not": {"required": ["assignee"]},
        "if": {"required": ["assignee"]},
        "then": {"required": ["reason"]},
        "oneOf": [{"required": ["assignee"]}, {"required": ["title"]}],
    }
    before = copy.deepcopy(schema)
    shown = without(schema, paths("assignee"))
    assert "assignee" not in dump(shown)
    assert compile_schema(shown).is_valid({"title": "t"})
    assert not compile_schema(shown).is_valid({})
    assert schema == before


def test_a_shared_definition_keeps_the_field_at_its_other_paths():
    shown = without(ISSUE, paths("updates[].owner"))
    assert [resolve(shown, path) for path in paths("updates[].owner", "fields.owner.login")] == ["absent", "named"]
    assert "owner" not in dump(without(ISSUE, paths("updates[].owner", "fields.owner"))).lower()


def test_a_reference_into_a_hidden_argument_still_resolves():
    shown = without(record(assignee=TEXT, title={"$ref": "#/properties/assignee"}), paths("assignee"))
    assert "assignee" not in dump(shown)
    assert [compile_schema(shown).is_valid({"title": title}) for title in ("t", 1)] == [True, False]


def test_recursive_references_end():
    schema = record(owner=TEXT, child={"$ref": "#"}, loop={"$ref": "#/$defs/Loop"})
    schema["$defs"] = {"Loop": {"anyOf": [record(owner=TEXT, note=TEXT), {"$ref": "#/$defs/Loop"}]}}
    shown = without(schema, paths("child.owner", "loop.owner"))
    asked = paths("owner", "child.owner", "child.child.owner", "loop.owner")
    assert [resolve(shown, path) for path in asked] == ["named", "absent", "named", "absent"]
    assert open_objects(schema) == []


@pytest.mark.parametrize("word", ["items", "prefixItems"])
def test_each_position_of_a_tuple_has_its_own_names(word):
    schema = record(pair={"type": "array", word: [record(owner=TEXT), record(note=TEXT)]})
    assert "owner" not in dump(without(schema, paths("pair[].owner")))
    assert unnamed_key(schema, {"pair": [{"owner": "x"}, {"owner": "x"}]}, []) == "pair[1].owner"


@pytest.mark.parametrize(
    ("arguments", "key"),
    [
        ({"title": "t", "fields": {"note": "n"}, "updates": [{"owner": {"login": "x"}}]}, None),
        ({"extra": {"status": {"any": [{"thing": 1}]}}}, None),
        ({"Title": "t"}, "Title"),
        ({"extra": {"state": 1}}, "extra.state"),
        ({"extra": {"Status": 1}}, "extra.Status"),
        ({"anything": [[{"a": 1}]]}, "anything[0][0].a"),
        ({"updates": [{}, {"owner": {"id": 1}}]}, "updates[1].owner.id"),
        ({"": 1}, "''"),
        ({"a\nb": 1}, r"'a\nb'"),
    ],
)
def test_a_key_that_nothing_names_is_found_at_any_depth(arguments, key):
    schema = ISSUE | {"additionalProperties": True, "patternProperties": {".*": {}}}
    assert unnamed_key(schema, arguments, paths("extra.status")) == key


@pytest.mark.parametrize(
    ("path", "resolution"),
    [
        ("updates[].owner.login", "named"),
        ("extra.status", "open"),
        ("anything[].a.b", "open"),
        ("titel", "absent"),
        ("title.text", "absent"),
        ("updates.owner", "absent"),
        ("fields[].owner", "absent"),
    ],
)
def test_a_typo_is_told_from_a_key_of_an_open_object(path, resolution):
    assert resolve(ISSUE, ArgumentPath.parse(path)) == resolution


def test_open_objects_are_listed():
    assert open_objects(ISSUE) == ["extra", "anything"]
    schema = record(rows={"type": "array"}, maybe={"anyOf": [{}, {"type": "null"}]}, kind={"enum": ["a"]})
    assert open_objects(schema) == ["maybe", "rows[]"]


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        ({"title": "t"}, None),
        ({"updates": [{"note": 1}]}, 'Argument updates[0].note is invalid: 1 is not of type "string".'),
        ({"fields": {}}, "Argument fields.note is required."),
        ({"title": ["x" * 100_000]}, "Argument title is invalid: it breaks the schema's type rule."),
        ({"k" * 100_000: 1}, f"Argument {'k' * 64}... is not one that this tool takes."),
    ],
)
def test_a_fault_is_one_short_sentence_that_names_the_field(arguments, sentence):
    assert explain(compile_schema(ISSUE | {"additionalProperties": False}), arguments) == sentence


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.sampled_from(["plain", "list", "reference", "optional", "allOf"]), max_size=5))
def test_however_deep_an_argument_lies_it_is_hidden_and_noticed(layers):
    schema, definitions = record(secret=TEXT, note=TEXT) | {"required": ["secret", "note"]}, {}
    text, sending, harmless = "secret", {"secret": "s", "note": "n"}, {"note": "n"}
    for depth, layer in enumerate(layers):
        if layer == "list":
            schema, sending, harmless = {"type": "array", "items": schema}, [sending], [harmless]
        elif layer == "reference":
            definitions[f"D{depth}"], schema = schema, {"$ref": f"#/$defs/D{depth}"}
        elif layer != "plain":
            schema = {"allOf": [schema]} if layer == "allOf" else {"oneOf": [schema, {"type": "null"}]}
        schema, sending, harmless = record(a=schema), {"a": sending}, {"a": harmless}
        text = f"a[].{text}" if layer == "list" else f"a.{text}"
    schema, path = schema | {"$defs": definitions}, ArgumentPath.parse(text)
    shown = without(schema, [path])
    assert "secret" not in dump(shown)
    assert compile_schema(shown).is_valid(harmless)
    assert (path.sent_in(sending), path.sent_in(harmless)) == (True, False)
    assert (resolve(schema, path), resolve(shown, path)) == ("named", "absent")
    assert unnamed_key(shown, sending, []) == text.replace("[]", "[0]")
    assert unnamed_key(shown, sending, [path]) is None
