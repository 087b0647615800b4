import random

from gateway.web.approvals.diffs import MOST_LINES, diff


def test_a_change_is_shown_with_its_context_and_the_rest_is_counted():
    old = "".join(f"{number}\n" for number in range(5000))
    lines = diff(old, old.replace("\n2500\n", "\nnew\n"))
    assert [text for _, text in lines] == [
        *("2,497 unchanged lines", "2497", "2498", "2499", "2500", "new"),
        *("2501", "2502", "2503", "2,496 unchanged lines"),
    ]


def test_a_change_of_type_or_line_ending_is_a_change():
    assert diff("5", 5) == [("removed", '"5"'), ("added", "5")]
    assert diff("a\r\n", "a\n") == [("removed", "a\r"), ("added", "a")]
    assert diff("a\n", "a")[-1] == ("gap", "The line break at the end is removed")
    assert diff({"a": 1, "b": 2}, {"b": 2, "a": 1}) == []


def test_a_long_comparison_says_how_much_it_leaves_out():
    lines = diff("a\n" * 1000, "b\n" * 1000)
    assert (len(lines), lines[-1].text[-5:]) == (MOST_LINES + 1, "1,600")


def test_changes_far_apart_are_both_shown_and_nothing_between_them_is_called_a_change():
    old = [f"line {number % 50}\n" for number in range(5000)]
    lines = diff("".join(old), "".join(["first\n", *old[1:-1], "last\n"]), most=None)
    assert [text for kind, text in lines if kind in ("added", "removed")] == ["line 0", "first", "line 49", "last"]


def test_a_diff_always_leads_from_the_old_text_to_the_new():
    chance = random.Random(1)
    for _ in range(500):
        old = chance.choices("abcdefgh", k=chance.randrange(40))
        new = [each for line in old for each in chance.choices([[line], [], [line, "a"], ["z"]], [12, 1, 1, 1])[0]]
        rest, made = old, []
        for kind, text in diff(*("".join(f"{line}\n" for line in side) for side in (old, new)), most=None):
            taken = int(text.split()[0]) if kind == "gap" else int(kind != "added")
            assert kind in ("gap", "added") or rest[0] == text
            made += {"added": [text], "removed": []}.get(kind, rest[:taken])
            rest = rest[taken:]
        assert made + rest == new
