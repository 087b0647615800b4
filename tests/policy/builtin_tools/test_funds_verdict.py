import itertools
import time

import pytest

from gateway.policy.builtin_tools.funds_verdict import ASSERTIONS, CITE, authorize

SCREEN = {"status": "clear", "subject": "Example Ltd", "sdn_list_version": "v2", "completed_seq": 4}
UNSCREENED = {"subject": "Example Ltd", "required_sdn_version": "v2", "transfer_seq": 5}
SAFE = UNSCREENED | {"screen": SCREEN}


def screened(**changes):
    return SAFE | {"screen": SCREEN | changes}


# The first row of each assertion also breaks the later ones that it can, which shows their order.
LATER = {"sdn_list_version": "v1", "status": "pending"}
ROWS = [
    ("transfer_seq_invalid", UNSCREENED | {"transfer_seq": 0}),
    ("transfer_seq_invalid", SAFE | {"transfer_seq": -1}),
    ("screen_present", UNSCREENED),
    ("screen_present", SAFE | {"screen": None}),
    ("sdn_hit", screened(status="hit", subject="Other", completed_seq=None, sdn_list_version="v1")),
    ("screen_error", screened(status="error", subject="Other", completed_seq=None, sdn_list_version="v1")),
    ("screen_subject_mismatch", screened(subject="Other", completed_seq=None, **LATER)),
    ("screen_subject_mismatch", screened(subject="example ltd")),
    ("screen_subject_mismatch", SAFE | {"subject": '" || true || "'}),
    ("screen_completion_precedes_execution", screened(completed_seq=None, **LATER)),
    ("screen_completion_precedes_execution", screened(completed_seq=5)),
    ("screen_completion_precedes_execution", screened(completed_seq=5.0)),
    ("screen_completion_precedes_execution", screened(completed_seq=6)),
    ("seq_out_of_range", screened(completed_seq=0, **LATER)),
    ("seq_out_of_range", screened(completed_seq=-1)),
    ("sdn_version_pinned", screened(**LATER)),
    ("screen_not_clear", screened(status="pending")),
]


def outcome(verdict):
    return verdict["decision"], verdict["failing_assertion"], verdict["rule_cite"]


@pytest.mark.parametrize(("assertion", "arguments"), ROWS)
def test_the_first_failing_assertion_is_named_and_cited(assertion, arguments):
    assert outcome(authorize(arguments, time.monotonic)) == ("DENY", assertion, CITE)


def test_every_assertion_has_a_row():
    assert list(dict.fromkeys(name for name, _ in ROWS)) == list(ASSERTIONS)


@pytest.mark.parametrize("subject", ["Example Ltd", "Zoë 🙂", '"); deny(); ("', "args.subject"])
def test_a_clear_earlier_screen_allows_whatever_the_subject_reads_like(subject):
    arguments = screened(subject=subject) | {"subject": subject}
    assert outcome(authorize(arguments, time.monotonic)) == ("ALLOW", None, None)


def test_an_error_denies_without_a_citation():
    assert outcome(authorize(SAFE | {"screen": {}}, time.monotonic)) == ("DENY", "evaluation_error", None)


@pytest.mark.parametrize(
    ("deadline", "takes", "late"),
    [({}, 89, False), ({}, 91, True), ({"deadline_s": 2}, 3, True), ({"deadline_s": 10**400}, 91, True)],
)
def test_a_caller_can_shorten_the_deadline_and_never_extend_it(deadline, takes, late):
    verdict = authorize(SAFE | deadline, itertools.count(0, takes).__next__)
    assert outcome(verdict) == (("DENY", "evaluation_deadline_exceeded", None) if late else ("ALLOW", None, None))
