"""A heavy value is written in pieces. Digests rest on its text being the same as if it were written at once."""

import json
import random

import pytest

from gateway.costs import pieces, weights
from gateway.costs.weights import LIGHT, weight
from gateway.policy import values

SCALARS = [None, True, 0, -(2**70), 1.0, 1e16, 1e-7, "", 'a"\\\n', "é😀\u2028\0", "😀\\" * 400]


def drawn(draw, depth):
    if not depth or draw.random() < 0.3:
        return draw.choice(SCALARS)
    members = [drawn(draw, depth - 1) for _ in range(draw.choice([0, 1, 2, 7]))]
    keys = [f"{draw.choice(SCALARS)}{number}" for number in range(len(members))]
    return draw.choice([members, tuple(members), dict(zip(keys, members, strict=True))])


@pytest.mark.parametrize("seed", range(5))
def test_a_value_in_pieces_has_the_text_and_the_digest_of_the_whole(seed, monkeypatch):
    for module in (values, weights, pieces):
        monkeypatch.setattr(module, "LIGHT", 501)
    draw = random.Random(seed)
    for value in (drawn(draw, 4) for _ in range(60)):
        whole = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        assert values.dump_any_size(value) == values.encode_in_steps(value).decode() == whole
        assert values.digest_any_size(value) == values.digest(value)


@pytest.mark.parametrize(
    "value", ["x" * 5 * LIGHT, [{"id": 1}] * 5000, {"a": [{"b": "x" * 5 * LIGHT}]}], ids=["text", "items", "nested"]
)
def test_the_encoder_is_given_nothing_heavy(value, monkeypatch):
    given, encode = [], json.JSONEncoder.encode
    monkeypatch.setattr(json.JSONEncoder, "encode", lambda self, part: given.append(part) or encode(self, part))
    assert json.loads(values.dump_any_size(value)) == value
    assert 0 < max(map(weight, given)) <= LIGHT + weights.ITEM


def test_each_part_is_looked_at_once_however_deep(monkeypatch):
    looks, cut, value = [], pieces._cut, [1] * 3000
    for _ in range(100):
        value = [value]
    monkeypatch.setattr(pieces, "_cut", lambda *inputs: looks.append(1) or cut(*inputs))
    assert json.loads(values.dump_any_size(value)) == value
    assert len(looks) == 3101


def test_a_long_key_weighs_as_a_long_text_does():
    assert weight({"x" * LIGHT: 1}) > LIGHT > weight({1: 1, "x": 2})
