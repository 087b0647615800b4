"""A refusal names the fault, and the library is never asked to explain much."""

import pytest
from pydantic import BaseModel

from gateway.policy.schema import arguments
from gateway.policy.schema.definitions import compile_schema
from gateway.policy.values import dump


class Leaf(BaseModel):
    field: str


class And(BaseModel):
    of: list["And | Or | Not | Leaf"]


class Or(And):
    pass


class Not(And):
    pass


class Search(BaseModel):
    filter: And | Or | Not | Leaf | None = None
    numbers: list[int] = []
    name: str


def nested(depth, inner):
    return nested(depth - 1, {"of": [{"field": "fine"}, inner]}) if depth else inner


@pytest.mark.parametrize(
    ("sent", "sentence"),
    [
        (
            {"name": "", "filter": nested(7, {"field": 1})},
            f'filter{".of[1]" * 7}.field is invalid: 1 is not of type "s',
        ),
        ({"filter": nested(7, {"field": ""})}, "name is required."),
        ({"name": "", "numbers": [*range(60_000), "x"]}, 'numbers[60000] is invalid: "x" is not of type "integer".'),
        ({"name": [0] * 60_000}, "name does not fit the tool's schema."),
    ],
)
def test_a_fault_deep_in_a_union_or_far_down_a_list_is_named(monkeypatch, sent, sentence):
    explained, error_of, schema = [], arguments._error_of, Search.model_json_schema()
    monkeypatch.setattr(arguments, "_error_of", lambda judge, value: explained.append(value) or error_of(judge, value))
    assert arguments.explain(compile_schema(schema), sent, schema).startswith(f"Argument {sentence}")
    assert all(len(dump(value)) < 100 for value in explained)
