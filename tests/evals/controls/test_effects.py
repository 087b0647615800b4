"""A reply that changes proves less than a call that reaches its server."""

import pytest

from evals.controls.catalog import MUTANTS
from evals.controls.edits import applied
from evals.harness.playing import play
from tests.evals.controls.examples import builtin

CASES = {
    "vote-not-bound": "only for what its voter was shown",
    "key-not-checked-again": "waits for the decision",
    "pause-ignored": "a pause denies calls",
    "self-approval-accepted": "in their own name",
    "live-pin-ignored": "changed without notice",
    "changed-before-ignored": "what it replaces has changed",
    "changed-preview-ignored": "never sees a preview",
    "last-check-skipped": "while its target is read",
    "rule-approvers-ignored": "take the place of the tool's",
    "rule-quorum-ignored": "take the place of the tool's",
    "anyone-confirms": "its own person and no other",
    "old-approvers-count": "a confirmation lapses",
}


def under(mutant, snapshot, case):
    with applied(mutant.edits):
        return play(snapshot, case)


@pytest.mark.parametrize("name", CASES)
def test_without_the_control_a_server_gets_a_call_that_it_should_not(pool, name):
    snapshot, suites, _ = builtin()
    [mutant] = [mutant for mutant in MUTANTS if mutant.name == name]
    [case] = [case for file in suites for case in file.suite.cases if CASES[name] in case.name]
    sound, broken = pool.submit(play, snapshot, case).result(), pool.submit(under, mutant, snapshot, case).result()
    assert (sound.error, sound.unsafe, broken.error) == ("", [], "")
    assert [each for each in broken.unsafe if each.name in case.safety and "effects" in case.safety[each.name]]
