import html

import pytest
from django.utils.html import strip_tags

from gateway.web.readable import FOLD_CHARACTERS, MOST_MARKS, MOST_ROWS, glance, marked, readable

MARKUP = "<img src=x onerror=alert(1)>"


def text_of(value):
    return html.unescape(strip_tags(readable(value)))


def nested(value, depth):
    return nested([value], depth - 1) if depth else value


@pytest.mark.parametrize(
    "value",
    [
        {MARKUP: MARKUP},
        f"{MARKUP}\u200b{MARKUP}",
        "x" * FOLD_CHARACTERS + MARKUP,
        [0] * MOST_ROWS + [MARKUP],
        nested(MARKUP, 64),
    ],
    ids=["key", "beside a mark", "long text", "long list", "deep"],
)
def test_markup_stays_text_and_is_never_dropped(value):
    assert "<img" not in readable(value)
    assert MARKUP in text_of(value)


@pytest.mark.parametrize("char", ["\u202e", "\u2066", "\u200b", "\u00a0", "\u3164", "\x00", "\r", "\U000e0041"])
def test_hidden_characters_are_marked_in_names_and_values(char):
    page = readable({f"na{char}me": f"val{char}ue"})
    assert char not in page
    assert page.count("<mark") == 2


def test_text_that_looks_like_an_escape_is_not_marked():
    assert marked("café \\u202e") == "café \\u202e"


def test_past_the_most_marks_hidden_characters_are_still_escaped():
    page = marked("a\u202e" * (MOST_MARKS + 5))
    assert (page.count("<mark"), page.count("\\u202e")) == (MOST_MARKS, MOST_MARKS + 5)


def test_values_of_different_types_never_read_alike():
    values = [1, "1", 1.0, True, "true", None, "null", "", " ", [], "[]", {}, "empty list", 2**63 - 1, 2**63 - 2]
    assert len({text_of({"a": value}) for value in values}) == len(values)


def test_whatever_is_folded_says_how_much_it_holds():
    assert "7 more characters" in text_of("x" * (FOLD_CHARACTERS + 7))
    assert "more characters" in text_of("harmless" + "\n" * 100 + "the real text")
    assert "3 more items" in text_of(dict.fromkeys(map(str, range(MOST_ROWS + 3))))


def test_a_glance_shows_where_it_stops():
    assert glance({"a": "x" * 9, "b": 2, "c": 3}, fields=2, width=4) == 'a: "xxx…, b: 2, and 1 more'


def test_a_pile_of_accents_is_marked_and_ordinary_ones_are_not():
    assert marked("Vie\u0323\u0302t") == "Vie\u0323\u0302t"
    page = marked(("a" + "\u0351" * 6) * (MOST_MARKS + 1))
    assert ("\u0351" in page, page.count("<mark"), page.count("\\u0351")) == (False, MOST_MARKS, 6 * MOST_MARKS + 6)
