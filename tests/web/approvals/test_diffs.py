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
