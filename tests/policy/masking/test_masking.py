import copy
import json

import pytest
from jsonschema import validate

from gateway.policy.masking.mask import Mask, Unmaskable
from gateway.policy.values import value_of
from gateway.policy.written.specs import MaskSpec

SECRET = "000-12-3456"
FIELD = Mask(MaskSpec(fields=["tax_id"]))
PATTERN = Mask(MaskSpec(patterns=[r"\d{3}-\d{2}-\d{4}", r"\d{16}"]))


def said(*texts, **more):
    return {"content": [{"type": "text", "text": text} for text in texts], **more}


def masked(mask, value):
    result = mask.result(said(json.dumps(value), structuredContent=value))
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
    return result["structuredContent"]


@pytest.mark.parametrize("mask", [FIELD, PATTERN])
@pytest.mark.parametrize(
    "elsewhere",
    [
        said(f"Zoë has {SECRET}."),
        said(f"No payee has {SECRET}", isError=True),
        said(r'Cut short: {"id": "000\u002d12\u002d3456'),
        said(r"Twice: 000\\u002d12\\u002d3456"),
        said(r'{"id": "000\u002d12\u002d3456"}'),
        said(json.dumps({"body": json.dumps({SECRET: 1})})),
        said(_meta={"trace": [SECRET]}),
        said(extra=SECRET),
        {"content": [{"type": "resource", "resource": {"uri": f"bank://{SECRET}", "text": f"See {SECRET}"}}]},
        {"content": [{"type": "resource_link", "uri": "bank://p/000%2D12%2D3456", "name": SECRET}]},
    ],
)
def test_every_copy_is_masked_and_the_original_is_left_alone(mask, elsewhere):
    result = elsewhere | {"structuredContent": {"tax_id": SECRET}}
    original = copy.deepcopy(result)
    assert "3456" not in json.dumps(mask.result(result))
    assert result == original


@pytest.mark.parametrize("value", [SECRET, 123456, None, True, ["x1"], {"number": "x1"}])
@pytest.mark.parametrize("key", ["tax_id", "taxId", "Tax ID", "payee.tax_id"])
def test_a_field_is_masked_at_any_depth_whatever_its_type_or_spelling(key, value):
    assert masked(FIELD, {"rows": [{key: value, "n": 7}]}) == {"rows": [{key: "[masked]", "n": 7}]}


def test_a_path_masks_only_the_names_under_it():
    value = {"name": "Invoice", "rows": [{"partner": [{"name": "Acme"}]}, {"partner": '{"name": "Bolt"}'}]}
    assert masked(Mask(MaskSpec(fields=["partner.name"])), value) == {
        "name": "Invoice",
        "rows": [{"partner": [{"name": "[masked]"}]}, {"partner": '{"name": "[masked]"}'}],
    }


def test_the_protocols_own_keys_are_not_fields():
    mask = Mask(MaskSpec(fields=["type", "text", "content"]))
    assert mask.result(said('{"type": "text"}')) == said('{"type": "[masked]"}')


def test_a_short_value_is_masked_only_as_a_word():
    assert masked(FIELD, {"tax_id": 12, "note": "12 of 3120"})["note"] == "[masked] of 3120"


def test_a_matching_number_is_masked_and_the_others_stay_as_written():
    result = PATTERN.result(said('\ufeff{"card": 4000000000000002, "sum": 1.10, "far": 1e999}\r\n'))
    assert result == said('{"card": "[masked]", "sum": 1.10, "far": 1e999}')
    assert masked(PATTERN, {"card": 4000000000000002}) == {"card": "[masked]"}


def test_masked_keys_keep_their_rows_apart():
    assert list(masked(PATTERN, {SECRET: 1, "000-12-9999": 2}).values()) == [1, 2]


def test_overlapping_patterns_leave_no_tail():
    assert Mask(MaskSpec(patterns=["abc", "cdef"])).text("é abcdef é") == "é [masked] é"


@pytest.mark.parametrize("result", [said(), said(""), said('{\n  "payees": []\n}'), said('{"note": "50%25 \\u00e9"}')])
def test_json_with_nothing_to_mask_is_unchanged(result):
    assert FIELD.result(result) == result


@pytest.mark.parametrize(
    "result",
    [
        said(f"Acme has {SECRET}"),
        said(json.dumps(f"Acme has {SECRET}")),
        said(f"Acme has {SECRET}", isError=True),
        said(f"Acme has {SECRET}", structuredContent={"result": f"Acme has {SECRET}"}),
        said(f"Acme has {SECRET}", structuredContent={"tax_id": None}),
        said(f"**Tax ID**: {SECRET}", structuredContent={"tax_id": "another"}),
        said(json.dumps({"body": f'{{"tax_id": "{SECRET}", "cut'})),
        said(f'{{"a": {{"tax_id": "{SECRET}"}}, "a": 1}}'),
        said("[" * 5000 + "]" * 5000),
        said(r'{"tax_id": "\ud800"}'),
        {"content": [{"type": "resource", "resource": {"uri": "bank://p", "text": f"Acme has {SECRET}"}}]},
    ],
)
def test_a_result_whose_fields_cannot_be_located_is_withheld(result):
    with pytest.raises(Unmaskable) as refusal:
        FIELD.result(result)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize("mask", [FIELD, PATTERN])
@pytest.mark.parametrize("part", [{"type": "image"}, {"type": "audio"}, {"type": "resource", "resource": {"blob": ""}}])
def test_binary_content_is_withheld(mask, part):
    with pytest.raises(Unmaskable, match="binary"):
        mask.result({"content": [part]})


@pytest.mark.parametrize("spec", [{"patterns": ["("]}, {"patterns": ["(?=a)"]}, {"patterns": ["a*"]}, {"fields": [""]}])
def test_a_bad_mask_is_refused(spec):
    with pytest.raises(ValueError, match=r"RE2|empty text|not a field"):
        Mask(MaskSpec(**spec))


def test_a_pattern_that_would_backtrack_ends():
    assert Mask(MaskSpec(patterns=["(a+)+b"])).text("a" * 100_000) == "a" * 100_000


def test_a_masked_result_fits_the_listed_schema():
    row = {
        "type": "object",
        "properties": {"tax_id": {"type": "integer"}, "copy": {"oneOf": [{"const": 123456}, {"type": "boolean"}]}},
        "additionalProperties": False,
    }
    rows = {"type": "array", "items": {"$ref": "#/$defs/Row"}, "uniqueItems": True, "description": "Payees"}
    schema = {"type": "object", "properties": {"rows": rows}, "$defs": {"Row": row}}
    value = {"rows": [{"tax_id": 123456, "copy": 123456}, {"tax_id": 654321, "copy": 123456}]}
    validate(value, schema)
    listed = FIELD.output_schema(schema)
    validate(masked(FIELD, value), listed)
    assert (listed["type"], listed["properties"]["rows"]["description"]) == ("object", "Payees")


@pytest.mark.parametrize(
    ("result", "value"),
    [
        (said("1", structuredContent={}), {}),
        (said('{"a": 1.5}'), {"a": 1.5}),
        (said("one", "two"), "one\ntwo"),
        (said("[NaN]"), "[NaN]"),
        (said("1e999"), "1e999"),
    ],
)
def test_expressions_see_structured_content_then_json_then_text(result, value):
    assert value_of(result) == value
