import pytest

from gateway.policy.check.whole_policy import check
from gateway.policy.written.specs import Snapshot

OWN = {"server": "laptop", "mode": "read"}


@pytest.mark.parametrize(
    ("own", "other", "preconditions", "place", "warning"),
    [
        ({"mask": {"fields": ["token"]}}, {}, {}, ("tools", "own", "mask"), True),
        ({"remember": {"pages": "result"}}, {}, {}, ("tools", "own", "remember"), True),
        ({}, {"preview": {"tool": "own"}}, {}, ("tools", "put", "preview", "tool"), False),
        ({"mode": "write"}, {"undo": {"tool": "own"}}, {}, ("tools", "put", "undo", "tool"), False),
        (
            {},
            {"undo": {"tool": "put", "before": {"tool": "own"}}},
            {},
            ("tools", "put", "undo", "before", "tool"),
            False,
        ),
        ({}, {}, {"seen": {"tools": ["put"], "after": "own"}}, ("preconditions", "seen", "after"), True),
    ],
)
def test_a_key_that_cannot_work_for_a_clients_tool_is_reported(own, other, preconditions, place, warning):
    servers = {"laptop": {"client": "example"}, "store": {"command": ["server"]}}
    tools = {"own": OWN | own, "put": {"server": "store"} | other}
    (problem,) = check(Snapshot(servers=servers, tools=tools, preconditions=preconditions))
    assert (problem.place, problem.warning) == (place, warning)
    assert "client" in problem.message
