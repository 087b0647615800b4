import json

import pytest

from gateway.policy.visible import visible

HIDDEN = "\x00\x1b\x7f\x85\x9b\r\n\t\xa0\xad\u200b\u200f\u2028\u202e\u2066\u2800\u3164\ufe0f\ufeff\U000e0041\U000e0100"


def test_ordinary_text_in_any_script_is_unchanged():
    text = "Zoë's 請求書, فاتورة and C:\\notes 🙂"
    assert visible(text) == text


@pytest.mark.parametrize("char", [*HIDDEN, "\ud800"], ids=ascii)
def test_a_hidden_character_becomes_an_escape(char):
    shown = visible(f"a{char}b")
    assert shown.startswith("a\\") and shown.isascii() and shown.isprintable()


def test_json_made_visible_parses_to_the_same_value():
    value = {HIDDEN: ["\\" + HIDDEN]}
    assert json.loads(visible(json.dumps(value, ensure_ascii=False, indent=2), keep="\n")) == value
