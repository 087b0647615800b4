import re
from decimal import Decimal

import pytest

from tests.differential.comparison import mismatches
from tests.differential.differences import ALLOWED
from tests.rig.programs import CHECKOUT

CLOCK = [r"\d\d:\d\d"]


@pytest.mark.parametrize(
    ("direct", "through"),
    [
        ({"a": None}, {}),
        ({}, {"a": None}),
        ([True], [1]),
        ([1, 2], [2, 1]),
        ([1], [1, 1]),
        (["1"], [1]),
        ([Decimal("1.123456789012345678")], [Decimal("1.1234567890123457")]),
        ("e\u0301", "\u00e9"),
        ({"properties": {"b": {}, "a": {}}}, {"properties": {"a": {}, "b": {}}}),
        ("at 10:30", "at "),
        ("at 10:30", "by 10:30"),
    ],
)
def test_the_smallest_change_is_a_mismatch(direct, through):
    assert list(mismatches(direct, through, CLOCK))


def test_text_that_varies_between_runs_is_no_mismatch():
    assert list(mismatches({"text": "at 10:30"}, {"text": "at 10:31"}, CLOCK)) == []


def test_the_manual_has_exactly_the_differences_that_are_allowed():
    page = (CHECKOUT / "docs/differences.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^\| \*\*(.+?)\*\* \|", page, re.MULTILINE)) == sorted(ALLOWED)
