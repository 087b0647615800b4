from evals.subjects import policy_digest
from gateway.policy.written.specs import Snapshot

POLICY = {
    "servers": {"store": {"url": "https://store.example.com/mcp"}},
    "tools": {"get": {"server": "store", "mask": {"fields": ["a"]}, "contact": {"to": "to", "text": "text"}}},
    "agents": {"reader": {}, "retired": {"active": False}},
    "lists": {"keys": ["a"]},
    "rules": {"never": {"then": "deny"}},
    "preconditions": {"first": {"after": "get"}},
    "budgets": {"daily": {"limit": 5}},
}


def test_a_policy_keeps_the_digest_that_stored_runs_have_whatever_sections_and_keys_are_added():
    assert (
        policy_digest(Snapshot.model_validate(POLICY))
        == "1cbb9869ce4b65e1b80abf9e0176dd50ca5229a32e38b35fc0328a17905ff09e"
    )
    assert policy_digest(Snapshot()) == "c3cabfbbae11d4650f974148fae87069e0dac9a327edb9e4a1711c25109742f2"
