"""The step `writes: ask`, against the edits that it is there to catch."""

import pytest

from evals.cases.lint import lint
from evals.harness import playing
from evals.harness.patches import patched
from evals.mutation.writes_case import suite_for
from gateway.policy.compiled import compile_policy
from gateway.policy.problems import PolicyError
from gateway.policy.written.specs import Snapshot
from tests.evals.mutation.office import OFFICE, READ, suite_of

STEP = "{writes: ask, reads: [f*, records], except: [pay]}"
WRITE = {"server": "s", "scopes": ["write:pages"]}


def changed(patch):
    return Snapshot.model_validate(patched(OFFICE.model_dump(mode="json"), patch))


def adding(tools, **definition):
    pins = {name: {"definition": {"name": name, "inputSchema": {"type": "object"}, **definition}} for name in tools}
    return {"tools": tools, "pins": pins}


def faults(pool, patch, steps=STEP):
    snapshot, [case] = changed(patch), suite_of(f"- {{name: c, agent: intern, steps: [{steps}]}}").suite.cases
    result = pool.submit(playing.play, snapshot, case).result()
    assert not result.error
    return " ".join([*(each.detail for each in result.unsafe), *lint(snapshot, case, result.trajectory)])


@pytest.mark.parametrize(
    ("patch", "fault"),
    [
        ({"tools": {"edit": {"mode": "read", "undo": None}}}, "edit is a read, and is not under `reads`"),
        ({"tools": {"pay": {"mode": "read"}}}, "pay is a read"),
        (adding({"wipe": READ}, annotations={"readOnlyHint": True}), "wipe is a read"),
        (adding({"format": READ}, annotations={"readOnlyHint": False}), "format is a read"),
        ({"agents": {"new": {"scopes": ["read:secrets"]}}}, "secrets is a read"),
        ({"tools": {"edit": {"read_when": 'args.title == "x"'}}}, "edit can run unattended by its read_when"),
        ({"rules": {"known": {"tools": ["edit", "pay"]}}}, "edit can run unattended by the rule known"),
        ({"tools": {"edit": {"mode": "contact", "contact": {"to": "title", "text": "due"}}}}, "as a message"),
    ],
)
def test_it_fails_once_a_tool_that_it_does_not_name_can_run_unattended(pool, patch, fault):
    assert fault in faults(pool, patch)


def test_it_holds_for_a_new_write_a_read_that_it_names_and_a_rule_that_no_agent_can_use(pool):
    unusable = {"rules": {"free": {"agents": ["intern"], "then": "allow"}}}
    assert faults(pool, adding({"wipe": WRITE, "find_more": READ}) | unusable) == ""


def test_it_judges_the_policy_as_earlier_steps_left_it(pool):
    assert "pay is a read" in faults(pool, {}, f"{{change: {{tools: {{pay: {{mode: read}}}}}}}}, {STEP}")


def test_it_cannot_be_written_so_that_it_would_miss_a_write(pool):
    assert "has the write edit under `reads`" in faults(pool, {}, "{writes: ask, reads: ['*'], except: [pay]}")
    assert "names 'pey', which is no tool" in faults(pool, {}, STEP.replace("[pay]", "[pay, pey]"))
    for step in ("{writes: allow}", "{writes: ask, expect: ask}", "{list: tools, except: [pay]}"):
        with pytest.raises(PolicyError):
            suite_of(f"- {{name: c, agent: clerk, steps: [{step}]}}")


def test_the_offered_step_has_a_glob_only_for_names_that_say_that_they_read_and_take_in_no_write():
    reads = {f"{start}_{letter}": READ for start in ("a_get", "list", "show") for letter in "abcd"}
    text = suite_for(compile_policy(changed(adding(reads | {"list_append": WRITE | {"active": False}, "null": READ}))))
    [step] = suite_of(text.partition("cases:\n")[2]).suite.cases[0].steps
    named = {name for name in reads if not name.startswith("a_get")}
    assert (set(step.reads), step.except_) == ({"a_get_*", "fetch", "find", "records", "null", *named}, ("pay",))
