"""A token can run out between a call and its answer. That must not make a call that ran look unsent."""

import pytest

from gateway.upstreams.faults import OutcomeUnknown
from gateway.upstreams.http.bearer import Access, Bearer, NoToken
from tests.upstreams.http.test_endpoint import EVENTS, calls, reply, scripted
from tests.upstreams.rig import at

pytestmark = pytest.mark.anyio


def good_for_one_call(received):
    def fetch(_rejected):
        if calls(received):
            raise NoToken("has been disconnected")
        return Access("Bearer sample", keep_until=0, secrets=())

    return Bearer("sample", fetch)


async def test_an_answer_that_has_arrived_needs_no_token(rig):
    with scripted(lambda call: (200, EVENTS, f"data: {reply(call, result={'content': []})}\n\n")) as (port, received):
        await rig.start(at(port, bearer=good_for_one_call(received)))
        assert await rig.send("echo") == {"content": []}


async def test_an_answer_that_cannot_be_resumed_for_want_of_a_token_leaves_the_outcome_unknown(rig):
    with scripted(lambda _: (200, EVENTS, "id: 1\nretry: 1\ndata:\n\n")) as (port, received):
        await rig.start(at(port, bearer=good_for_one_call(received)))
        with pytest.raises(OutcomeUnknown):
            await rig.send("echo")
        assert len(calls(received)) == 1
