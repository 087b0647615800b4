import json
from urllib.parse import quote, quote_plus

import pytest

from gateway.upstreams.secrets.redaction import redact
from gateway.upstreams.stdio.stderr import KEPT_BYTES, StderrTail
from gateway.upstreams.target import Target

SECRET = 'sample "kéy"/1 +x'


@pytest.mark.parametrize(
    "form",
    [
        SECRET,
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        quote(SECRET),
        quote(SECRET, safe="").lower(),
        quote_plus(SECRET),
    ],
)
def test_a_secret_is_replaced_in_every_string_and_key(form):
    assert redact({form: [f"a {form} b", 1, None]}, [SECRET]) == {"[secret]": ["a [secret] b", 1, None]}


def test_a_secret_that_starts_with_another_leaves_no_tail():
    assert redact("abc-def", ["abc", "abc-def"]) == "[secret]"


def test_redacting_twice_changes_nothing():
    assert redact(redact("a secret", ["secret"]), ["secret"]) == "a [secret]"


@pytest.mark.parametrize("secrets", [(), ("",)])
def test_without_secrets_the_value_is_not_copied(secrets):
    value = {"a": ["b"]}
    assert redact(value, secrets) is value


def test_a_target_shows_no_value():
    target = Target("main", (SECRET,), {"A": SECRET}, SECRET, {"B": SECRET}, secrets=(SECRET,))
    assert "sample" not in repr(target)


def test_stderr_is_bounded_and_shows_no_part_of_a_secret_wherever_it_is_cut():
    for padding in range(KEPT_BYTES - 20, KEPT_BYTES + 40):
        tail = StderrTail(["QWERTYUIOP"])
        for chunk in (b"." * 5000, b"QWERT", b"YUIOP", b"." * padding):
            tail.add(chunk)
        assert not any(map(str.isupper, tail.text()))
        assert 0 < len(tail.text()) <= KEPT_BYTES


def test_stderr_carries_no_terminal_codes():
    tail = StderrTail([])
    tail.add(b"\x1b[31mred\x1b[0m\x07\r\nnext\xff")
    assert tail.text() == "red\nnext\ufffd"
