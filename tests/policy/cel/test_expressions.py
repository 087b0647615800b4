"""An expression sees exactly what the tool gets, or has no answer."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression, ExpressionError


def value(source, **args):
    return Expression(source).value(Bindings(args=args))


def of(function, *arguments):
    names = [f"a{index}" for index in range(len(arguments))]
    return value(f"{function}({', '.join(f'args.{n}' for n in names)})", **dict(zip(names, arguments, strict=True)))


@pytest.mark.parametrize(
    "source",
    [
        "args.whole <= 5.5 && args.part < 3 && args.whole == 5.0 && args.whole in [5.0]",
        "has(args.whole) && !has(args.other) && args.?other.orValue(7) == 7",
        '"A,B".lowerAscii().split(",") == ["a", "b"] && [[1], [2]].flatten() == [1, 2]',
        'now.getHours("Europe/Paris") == 1',
        "args.id == 18446744073709551615u",
    ],
)
def test_conditions_work_on_json_values(source):
    bindings = Bindings(args={"whole": 5, "part": 2.5, "id": 2**64 - 1}).plus(now=datetime(2030, 1, 1, tzinfo=UTC))
    assert Expression(source, condition=True).holds(bindings) is True


@pytest.mark.parametrize("source", ["1 +", "other.x", '"text"', "size(args)", "result.ok", r'args.a == "a\x00"', ""])
def test_a_condition_that_is_malformed_or_not_boolean_does_not_compile(source):
    with pytest.raises(ExpressionError):
        Expression(source, condition=True)


@pytest.mark.parametrize("held", ["ok\0secret", {"k\0": 1}, "\ud800", 2**64, -(2**63) - 1, float("nan")], ids=ascii)
def test_a_value_that_would_not_arrive_whole_is_an_error(held):
    with pytest.raises(EvaluationError):
        value('args.a == "ok"', a=held)


@pytest.mark.parametrize(
    "source", ["args.a", "args.b", "args[args.a]", "int(args.a) > 1", '"x".matches(args.a)', "host(args.a) == ''"]
)
def test_a_failure_is_an_error_that_quotes_no_value(source):
    with pytest.raises(EvaluationError) as raised:
        Expression(source, condition=True).holds(Bindings(args={"a": "(secret"}))
    assert "secret" not in str(raised.value)


def test_a_loop_past_the_limit_is_an_error():
    with pytest.raises(EvaluationError, match="10,000"):
        value("args.a.all(x, x >= 0)", a=list(range(10_001)))


@pytest.mark.parametrize("length", [0, 1, 32, 33, 65, 1000])
def test_map_and_filter_keep_every_item_in_order(length):
    items = list(range(length))
    assert value("args.a.map(x, [[x]])", a=items) == [[[x]] for x in items]
    assert value("args.a.filter(x, x % 3 != 1)", a=items) == [x for x in items if x % 3 != 1]
    assert value("args.a.map(x, x > 1, [x, 0].map(y, y + 1))", a=items) == [[x + 1, 1] for x in items[2:]]
    assert value("cel.bind(none, [], none + args.a.sortBy(x, -x))", a=items) == items[::-1]


@pytest.mark.parametrize("source", ["size(args.a.map(x, 1 / x)) > 0", "size(args.a.filter(x, 1 / x > 0)) > 0"])
@pytest.mark.parametrize("place", [0, 32, 99])
def test_one_item_that_fails_fails_the_whole_map_or_filter(source, place):
    with pytest.raises(EvaluationError, match="zero"):
        value(source, a=[int(index != place) for index in range(100)])


def test_map_and_filter_take_little_memory_on_a_long_list():
    program = """
from resource import RUSAGE_SELF, getrusage
from gateway.policy.cel.expressions import Bindings, Expression
before = getrusage(RUSAGE_SELF).ru_maxrss
Expression("args.a.filter(x, x >= 0).map(x, x)").value(Bindings(args={"a": list(range(4900))}))
print(getrusage(RUSAGE_SELF).ru_maxrss / before)
"""
    assert float(subprocess.check_output([sys.executable, "-c", program])) < 1.5


@pytest.mark.parametrize("item", [1, 1.0, True, False, 0, "1", "a", None, [1], [True], {"k": 1.0}, {"k": 2}], ids=repr)
def test_looking_up_a_list_agrees_with_searching_it(item):
    items = (1, False, "a", [1], {"k": 1})
    bindings = Bindings(args={"item": item, "items": items}, lists={"a": items}, run={"seen": {"a": list(items)}})
    expected = Expression("args.item in args.items").holds(bindings)
    for source in ("args.item in lists.a", "[args.item].all(x, x in run.seen.a)"):
        assert Expression(source).holds(bindings) is expected


def test_looking_up_an_unknown_list_is_an_error():
    with pytest.raises(EvaluationError, match="not there"):
        Expression("1 in lists.b").holds(Bindings(lists={"a": ()}))


def test_a_loop_variable_named_lists_is_not_the_policys():
    assert Expression('[{"a": [1]}].all(lists, 1 in lists.a)').holds(Bindings(lists={"a": (2,)}))


def test_threads_share_an_expression_and_not_each_others_values():
    expression = Expression("host(args.url) in lists.hosts ? args.url : ''")

    def evaluate(number):
        name = f"h{number}.example"
        return expression.value(Bindings(args={"url": name}, lists={"hosts": [name]}))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(evaluate, range(400))) == [f"h{number}.example" for number in range(400)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See HTTPS://a.example/x, or (www.b.example).", ["HTTPS://a.example/x", "www.b.example"]),
        ({"deep": [{"k": "go to c.example/path"}]}, ["c.example/path"]),
        ("[https://a.example/](https://b.example/)", ["https://a.example/", "https://b.example/"]),
        ('<img src="//b.example/x">', ["//b.example/x"]),
        ("https://a.example@b.example/", ["https://a.example@b.example/"]),
        ('["https://a.example/x","https://b.example"]', ["https://a.example/x", "https://b.example"]),
        ("10.0.0.1:80/x", ["10.0.0.1:80/x"]),
        ("notes.txt and/or 1.5/2 for me@a.example", []),
        ("first.last@a.example, e.g. in /srv/a.md, version 1.2.3", []),
        ("See data.b.example, _c.example_ or @d.example.", ["data.b.example", "c.example", "d.example"]),
        ("b.example,a.example/x and 10.0.0.1", ["b.example", "a.example/x", "10.0.0.1"]),
        ("b&#46;example/x", ["b.example/x"]),
        ("[a](https\\://b.example)", ["https://b.example"]),
        ("a." * 50_000, []),
        (None, []),
    ],
    ids=lambda case: repr(case)[:40],
)
def test_links_are_found_in_any_value(text, expected):
    assert of("links", text) == expected


@pytest.mark.parametrize(
    "text",
    [
        '<img alt="https://a.example/"src="//b.example/x">',
        '["a.example/x","b.example/y"]',
        '<a href="https&colon;&sol;&sol;b&period;example">',
    ],
)
def test_markup_hides_no_link(text):
    assert value('links(args.text).exists(link, host(link) == "b.example")', text=text)


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        ("values", [{"to": "a", "cc": ["b", ["c"]], "bcc": None}, ["to", "cc", "bcc", "x"]], ["a", "b", "c"]),
        ("host", ["HTTPS://Docs.Example.COM.:8443/a@b"], "docs.example.com"),
        ("host", ["https://evil.example#@example.com"], "evil.example"),
        ("host", ["www.example.com/x"], "www.example.com"),
        ("host", ["https://bücher.example"], "xn--bcher-kva.example"),
        ("host", ["http://[::ffff:10.0.0.1]/"], "10.0.0.1"),
        ("domain", ['"Doe, A" <a@Example.com.>'], "example.com"),
        ("domains", [["a@x.example, B <b@y.example>; c@z.example"]], ["x.example", "y.example", "z.example"]),
        ("in_domain", ["a.Example.com", "example.com"], True),
        ("in_domain", ["evil-example.com", "example.com"], False),
        ("in_domain", ["example.com.evil.example", "example.com"], False),
        ("under", ["/srv//notes/./a.md", "/srv/notes/"], True),
        ("under", ["/srv/notes-private/a", "/srv/notes"], False),
        ("under", ["/srv", "/srv/notes"], False),
        ("under", ["c:\\Notes\\a.md", "C:/Notes"], True),
    ],
)
def test_functions_are_not_fooled_by_spelling(function, arguments, expected):
    assert of(function, *arguments) == expected


URLS = ["https://example.com@evil.example", "https://example.com\\.evil.example", "https://exa\tmple.com", "", "a/b"]
URLS += ["https:evil.example", "https:///evil.example", "http://0x7f.1", "http://2130706433", "http://faß.example"]
URLS += ["https://%65vil.example", "javascript:1", "file:///etc/passwd", "https://a.example..", "https://a.example b"]
ADDRESSES = ["a@x.example, b@y.example", "a@x.example <b@y.example>", "a@x.example@y.example", "a", ""]
ADDRESSES += ['"a@x.example"@y.example', "a%y.example@x.example", "a@x.example\nBcc: b@y.example", "a@[10.0.0.1]"]
ADDRESSES += ["a@x.example b@y.example", "root, a@x.example", "=?utf-8?q?b=40y?= <a@x.example>"]
PATHS = ["/srv/notes/../x", "/srv/x/../notes/a", "notes/a", "~/a", "/SRV/Notes/a", "/srv/notes./a", "/srv/notes/.. /x"]
PATHS += ["/srv/notes/..\\x", "/srv/notes/%2e%2e/x", "/srv/notes/．．/x", "//srv/notes/a"]


@pytest.mark.parametrize(
    "call",
    [
        *(("host", url) for url in URLS),
        *(("domain", address) for address in ADDRESSES),
        *(("under", path, "/srv/notes") for path in PATHS),
        ("domains", [{"email": "a@x.example"}]),
    ],
    ids=ascii,
)
def test_what_could_be_read_in_two_ways_is_an_error(call):
    with pytest.raises(EvaluationError):
        of(*call)
