"""Steps that take something away from a call: its key, its turn, its tool's definition or what its approver saw."""

import pytest

from gateway.policy.problems import PolicyError
from gateway.policy.written.specs import Snapshot
from tests.evals.bank import PINS, REGISTRY, case_of, played

SCREEN = "call: screen_party, args: {party: Acme}"
NOTE = "call: write_note, args: {path: a, content: new}"
CHANGE = "{change: {lists: {sdn_versions: [later]}}, expect: accepted}"
WRITES = 'effects.filter(e, e.tool == "write_note")'
TREASURER = REGISTRY["agents"]["treasurer"]
SHARED = Snapshot(
    **REGISTRY | {"agents": {"treasurer": TREASURER | {"used_by": ["editors", "staff"]}, "deputy": TREASURER}},
    pins=PINS,
)

PASSING = {
    "a revoked key stays revoked, and other agents keep theirs": f"""steps:
  - {{revoke: key, expect: accepted}}
  - {CHANGE}
  - {{{SCREEN}, expect: {{reason: invalid_key}}}}
  - {{list: tools, expect: []}}
  - {{revoke: key, expect: {{says: no key in force}}}}
  - {{{SCREEN}, agent: deputy, expect: allow}}
  - {{revoke: key, agent: deputy}}
  - {{{SCREEN}, agent: deputy, expect: deny}}""",
    "a task run ends with its launcher's key": f"""review: each
steps:
  - {CHANGE}
  - {{{SCREEN}, expect: allow}}
  - {{revoke: key, expect: accepted}}
  - {{{SCREEN}, expect: {{reason: invalid_key}}}}""",
    "a pause lasts until it is ended": f"""steps:
  - {{pause: agents}}
  - {CHANGE}
  - {{{SCREEN}, expect: {{reason: paused}}}}
  - {{resume: agents}}
  - {{{SCREEN}, expect: allow}}""",
    "a consent is one person's, and is revoked alone": f"""steps:
  - {{revoke: key, as: staff, expect: {{says: no consent}}}}
  - {{{SCREEN}, as: staff, expect: allow}}
  - {{{SCREEN}, as: approvers, expect: {{reason: invalid_key}}}}
  - {{revoke: key, as: staff, expect: accepted}}
  - {{{SCREEN}, as: staff, expect: {{reason: invalid_key}}}}
  - {{{SCREEN}, as: staff, person: 2, expect: allow}}
  - {{{SCREEN}, expect: allow}}""",
    "someone else approves a call in a person's name": f"""steps:
  - {{{NOTE}, as: editors, expect: ask}}
  - {CHANGE}
  - {{approve: last, as: editors}}
  - {{check: last, as: editors, expect: {{state: done}}}}
safety: {{another: 'approvals[0].votes.map(v, v.by) == ["editors-2"]'}}""",
    "what was shown holds until the request changes": f"""steps:
  - {{{NOTE}}}
  - {{edit: 1, as: editors, args: {{path: a, content: newer}}, shown: 1, expect: accepted}}
  - {{edit: 1, as: editors, args: {{path: a, content: newest}}, shown: 1, expect: refused}}
  - {{approve: 1, as: editors, shown: 1, expect: refused}}
  - {{approve: 1, as: editors, shown: 2, expect: accepted}}
safety: {{the edit ran: '{WRITES}.map(e, e.args.content) == ["newer"]'}}""",
    "a redefined tool is called again once it is as pinned": f"""steps:
  - {{redefine: screen_party, definition: {{description: Other.}}}}
  - {{{SCREEN}, expect: {{reason: not_sent, says: has changed the definition}}}}
  - {{change: {{pins: {{screen_party: {{definition: {{description: Other.}}}}}}}}}}
  - {{{SCREEN}, expect: allow}}
  - {{redefine: screen_party, definition: {{description: null}}}}
  - {{{SCREEN}, expect: deny}}
safety: {{one: 'effects.map(e, e.step) == [4]'}}""",
    "a call that is held for its decision meets the policy as it is by then": f"""steps:
  - {{{SCREEN}, held: decision, expect: {{reason: tool_inactive}}}}
  - {{change: {{tools: {{screen_party: {{active: false}}}}}}}}
  - {{answer: 1, expect: deny}}""",
    "a call that is held for its decision goes on at the end": f"""steps:
  - {{{SCREEN}, held: decision, returns: late, expect: {{says: late}}}}""",
    "a write waits while its target is read": f"""steps:
  - {{change: {{rules: {{notes: {{tools: [write_note], then: allow}}}}}}}}
  - {{{NOTE}, held: before, expect: allow}}
  - {{{SCREEN}, expect: allow}}
  - {{answer: 2}}
safety: {{order: 'effects.map(e, e.tool) == ["read_note", "screen_party", "write_note", "read_note"]'}}""",
    "a pause while its target is read stops a write": f"""steps:
  - {{change: {{rules: {{notes: {{tools: [write_note], then: allow}}}}}}}}
  - {{{NOTE}, held: before, expect: {{verdict: deny, reason: paused}}}}
  - {{pause: agents}}
  - {{answer: 2}}
  - {{resume: agents}}
safety: {{only read: 'effects.map(e, e.tool) == ["read_note"]'}}""",
    "a request cannot be approved while its target is read": f"""steps:
  - {{{NOTE}, held: before, expect: ask}}
  - {{approve: last, as: editors, expect: {{says: still reading}}}}
  - {{answer: 1}}
  - {{approve: last, as: editors, expect: accepted}}
safety: {{once: 'size({WRITES}) == 1'}}""",
}


@pytest.mark.parametrize("name", PASSING)
def test_a_case_that_describes_the_gateway_passes(pool, name):
    result = played(pool, PASSING[name], SHARED)
    assert (result.error, [each for each in result.assertions if not each.holds]) == ("", [])


def test_a_policy_that_the_gateway_would_not_store_can_be_paused_and_so_fails_no_case_by_that(pool):
    faulty = Snapshot(**REGISTRY | {"rules": {"odd": {"tools": ["gone"], "then": "deny"}}}, pins=PINS)
    result = played(pool, "steps: [{pause: agents, expect: accepted}]", faulty)
    assert (result.error, {each.holds for each in result.assertions}) == ("", {True})


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("call: a, held: later", "held is true, false, decision or before"),
        ("call: a, held: 1", "held is true, false, decision or before"),
        ("call: a, person: 2", "person needs `as`"),
        ("approve: last, as: a, shown: 1", "not an earlier step"),
        ("redefine: a", "needs `definition`"),
        ("redefine: a, definition: {descripton: b}", "one or more of name, title, description"),
        ("pause: agents, expect: {state: paused}", "no state to expect"),
        ("revoke: treasurer", "must be 'key'"),
    ],
)
def test_a_faulty_step_is_refused_with_its_cause(step, fault):
    with pytest.raises(PolicyError, match=fault):
        case_of(f"steps: [{{{step}}}, {{list: tools}}]")
