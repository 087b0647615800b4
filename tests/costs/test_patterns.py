"""A schema's patterns are matched here only if that is quick, and answer the same in a child."""

import math

import pytest

from gateway.costs import bounded
from gateway.costs.patterns import extent_of
from gateway.policy.schema.arguments import explain
from gateway.policy.schema.bounded import bounded_strict_validator, bounded_validator
from gateway.policy.schema.definitions import compile_schema
from gateway.policy.schema.remarks import REMARKS_KEY, with_remarks
from tests.costs.test_expressions import under_lock

ADDRESS = {"pattern": r"^(?!\.)(?!.*\.\.)[\w.+-]*[\w+-]@([A-Za-z0-9][A-Za-z0-9-]*\.)+[A-Za-z]{2,}$"}
# It matches text that has a digit, in a time that is the square of the length before that.
QUADRATIC = r"(?=a*b)|\d"
LATE = "a" * 100 + "1"


def of_text(text, **more):
    return {"type": "object", "properties": {"text": text, "body": {"type": "string"}}, **more}


@pytest.mark.parametrize(
    ("pattern", "extent"),
    [
        (r"^[a-z(]+\(x$", (3, 0, False)),
        (r"(?:a{10}b){2,5}\p{L}{3,}", (58, 55, False)),
        (r"^(?!-)\w{2}", (3, 1, True)),
        (r"(a)\1", (2, 0, True)),
        (r"^((?!x).)*$", (math.inf, math.inf, True)),
        (r")(a{3}", (4, 2, False)),
        pytest.param("a" + "{999999999}" * 40, (math.inf, math.inf, False), id="past any number"),
    ],
)
def test_a_patterns_extent_counts_what_its_repeats_add(pattern, extent):
    assert extent_of(pattern) == extent


@pytest.mark.parametrize(
    ("schema", "arguments", "valid", "leaves"),
    [
        (of_text({"pattern": "^[a-z]+$"}), {"text": "ann"}, True, False),
        (of_text({"pattern": "^[a-z]+$"}), {"text": "Ann"}, False, False),
        (of_text(ADDRESS), {"text": "ann.lee@example.org", "body": "x" * 100_000}, True, False),
        (of_text(ADDRESS), {"text": "ann..lee@example.org"}, False, True),
        (of_text({"pattern": "a[ab]{900}c"}), {"text": "ab" * 1000}, False, True),
        (of_text({"items": {"pattern": "^[ab]{0,90}$"}}), {"text": ["ab" * 10] * 500}, True, True),
        (of_text({"pattern": r"^((?!\.\.).)*$"}), {"text": "a/b"}, True, True),
        (of_text({"pattern": QUADRATIC}), {"text": LATE}, True, True),
        (of_text({"$ref": "#/$defs/a"}, **{"$defs": {"a": {"pattern": "b{900}|a"}}}), {"text": "a" * 900}, True, True),
        (of_text({}, propertyNames={"pattern": "b{900}|a"}), {"a" * 900: 1}, True, True),
        # A match that was given up must not count as no match.
        (of_text({"not": {"pattern": QUADRATIC}}), {"text": LATE}, False, True),
        (of_text({"if": {"pattern": QUADRATIC}, "then": False}), {"text": LATE}, False, True),
        (of_text({}, patternProperties={QUADRATIC: False}), {LATE: 1}, False, True),
    ],
)
def test_only_what_may_be_costly_leaves_the_lock_and_the_answer_is_the_same(schema, arguments, valid, leaves):
    validator = bounded_validator(schema)
    fault, trips = under_lock(lambda: explain(validator, arguments, schema))
    assert (fault, bool(trips)) == (explain(compile_schema(schema), arguments, schema), leaves)
    assert (fault is None, validator.is_valid(arguments)) == (valid, valid)


def test_formats_are_still_checked_in_the_child():
    schema = of_text(
        {"pattern": QUADRATIC, "format": "email"}, **{"$schema": "http://json-schema.org/draft-07/schema#"}
    )
    strict = bounded_strict_validator(schema)
    answers = [under_lock(lambda text=text: strict.is_valid({"text": text})) for text in (LATE, "a" * 40 + "1@a.org")]
    assert answers == [(False, 1), (True, 1)]


def test_a_result_is_checked_against_its_schema_off_the_lock():
    listing, result = {"outputSchema": of_text({"pattern": QUADRATIC})}, {"structuredContent": {"text": LATE}}
    told, trips = under_lock(lambda: with_remarks(result, "A note.", listing))
    assert (told["structuredContent"][REMARKS_KEY], trips) == ("A note.", 1)


def test_a_call_whose_check_is_stopped_is_denied(site, monkeypatch):
    echo = {"name": "echo", "inputSchema": of_text({"pattern": QUADRATIC})}
    site.apply(servers={"store": site.recorder(tools=[echo])})
    reader = site.caller("reader")
    assert reader.call("echo", text=LATE).verdict == "allow"
    monkeypatch.setattr(bounded, "PROCESSOR_SECONDS", 0.05)
    stopped = reader.call("echo", text="a" * 30_000 + "1")
    assert (stopped.reason, len(site.received())) == ("invalid_arguments", 1)
    assert "patterns was stopped, as it takes more than 0.05 s of the processor" in stopped.text


def test_a_program_can_still_ask_a_tools_validator_for_its_errors():
    validator = bounded_validator(of_text({"pattern": "^[a-z]+$"}))
    assert [error.instance_path for error in validator.iter_errors({"text": "Ann"})] == [["text"]]
    with pytest.raises(ValueError, match="does not match"):
        validator.validate({"text": "Ann"})
