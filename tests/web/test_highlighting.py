import html
import re

import pytest
from django.utils.html import strip_tags

from gateway.web.highlighting import MOST_HIGHLIGHTED, MOST_ROWS, diff_rows, highlighted

MARKUP = "<img src=x onerror=alert(1)>"
TEXTS = [
    f"\n\n  echo '{MARKUP}' | tee $HOME/x # {MARKUP}\n\n",
    "DO $$ BEGIN\tDELETE FROM a; END $$ LANGUAGE plpgsql; /*! DROP TABLE b */ 'never closed",
    "cat <<EOF\nnever closed",
    "x" * MOST_HIGHLIGHTED + MARKUP,
]


@pytest.mark.parametrize("language", ["bash", "sql", "postgresql", "mysql", ""])
def test_highlighting_keeps_every_character_and_marks_the_invisible_ones(language):
    for text in TEXTS:
        assert html.unescape(strip_tags(highlighted(text, language))) == text
    page = highlighted("\ufeffselect 'a\u202e'\r\n", language)
    assert re.findall("<mark.*?>(.*?)</mark>", page) == ["\\ufeff", "\\u202e", "\\r"]
    assert ('class="string"' in page) == bool(language)


@pytest.mark.parametrize(
    ("old", "new", "marks"),
    [
        ("    x = 1", "\tx = 1", ["····", "→"]),
        ("    x = 1", "\tx = 2", ["····", "→"]),
        ("a b", "a b ", ["·"]),
        ("a = 1\r", "a = 1", ["\\r"]),
        ("one", "two\t", ["→"]),
        ("pay 1", "pay\u00a01", ["·", "\\u00a0"]),
        ("a b", "a c b", []),
    ],
)
def test_a_change_that_cannot_be_seen_is_marked(old, new, marks):
    assert re.findall("<mark.*?>(.*?)</mark>", diff_rows([("removed", old), ("added", new)])) == marks


def test_a_diff_full_of_invisible_characters_escapes_them_all_and_marks_only_so_many():
    page = diff_rows([("added", "a\u200b" * 100)] * 100)
    assert (page.count("\\u200b"), page.count("<mark")) == (10_000, 2100)


def test_no_changed_line_is_folded_however_long_or_late():
    page = diff_rows([("added", "x" * 9000 + "end"), *[("removed", "y")] * MOST_ROWS, ("added", f"{MARKUP}\u202e")])
    assert ("<details" in page, "<img" in page, page.count("<div")) == (False, False, MOST_ROWS + 1)
    assert "xend" in page
    assert html.unescape(strip_tags(page)).endswith(f"+ {MARKUP}\\u202e")
