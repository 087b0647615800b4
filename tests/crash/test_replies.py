"""An agent that got no reply repeats its call, and that must not repeat the effect."""

import pytest

from tests.crash.store import POLICY
from tests.rig.serving import eventually

SLOW_UNDO = {
    "before": {"tool": "get", "args": {"key": "args.key", "sleep": "0.5"}},
    "tool": "remove",
    "args": {"key": "args.key"},
}


@pytest.mark.slow
def test_a_reply_lost_during_the_reading_after_a_write_is_collected_by_one_repeat(site):
    site.apply(**POLICY | {"tools": {"put_now": POLICY["tools"]["put_now"] | {"undo": SLOW_UNDO}}})
    writer, arguments = site.caller("writer"), {"key": "a", "value": 1}
    with writer.opened("put_now", arguments):
        eventually(lambda: len(site.received()) == 3)
    eventually(lambda: len(site.entries(kind="outcome")) == 3)

    assert writer.call("put_now", **arguments).reason == "collected"
    assert [call["tool"] for call in site.received()] == ["get", "put", "get"]
    # A reply that does arrive uses the outcome up, so each of these is a new request.
    for _ in range(2):
        assert writer.call("put_now", **arguments).reason != "collected"
