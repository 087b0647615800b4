from tests.policy.builtin_tools.test_funds_verdict import ROWS, SAFE, SCREEN, screened

TOOL = "authorize_funds_transfer"

FAULTS = [
    *({name: value for name, value in SAFE.items() if name != missing} for missing in SAFE if missing != "screen"),
    *(SAFE | {"screen": {name: value for name, value in SCREEN.items() if name != missing}} for missing in SCREEN),
    SAFE | {"override": True},
    SAFE | {"transfer_seq": True},
    SAFE | {"transfer_seq": "5"},
    SAFE | {"transfer_seq": 5.5},
    SAFE | {"subject": None},
    SAFE | {"screen": "clear"},
    SAFE | {"deadline_s": 0},
    SAFE | {"deadline_s": True},
    screened(status="CLEAR"),
    screened(completed_seq=True),
    screened(override=True),
]


def test_a_funds_verdict_is_an_answer_and_only_bad_arguments_are_an_error(site):
    site.apply(tools={TOOL: {"server": "govsite", "mode": "read", "scopes": ["read:store"]}})
    reader = site.caller("reader")
    assert reader.call(TOOL, **SAFE, deadline_s=500)["structuredContent"] == {
        "decision": "ALLOW",
        "failing_assertion": None,
        "rule_cite": None,
        "sdn_list_version": "v2",
        "evidence": SAFE,
    }
    for assertion, arguments in [*ROWS, ("evaluation_deadline_exceeded", SAFE | {"deadline_s": 1e-12})]:
        reply = reader.call(TOOL, **arguments)
        assert not reply.get("isError")
        assert reply["structuredContent"].items() >= {"decision": "DENY", "failing_assertion": assertion}.items()
    for arguments in FAULTS:
        reply = reader.call(TOOL, **arguments)
        assert (reply["isError"], reply.reason) == (True, "invalid_arguments"), arguments
