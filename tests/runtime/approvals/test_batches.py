"""One vote on several requests."""

import pytest

from gateway.models import Action, Approval, Vote
from gateway.refusals import Refused
from gateway.runtime.approvals.batches import MOST_AT_ONCE, vote_on_each, waiting_before
from gateway.runtime.state.ballots import ballot
from tests.rig.serving import eventually
from tests.web.plans import Store


def shown(*ids):
    return {each: ballot(Approval.objects.get(id=each)) for each in ids}


@pytest.mark.slow
def test_they_run_one_after_another_in_the_runs_order_and_once_however_often_the_vote_is_sent(site):
    site.apply(servers={"other": site.recorder("other")}, tools={"remove": {"server": "other"}})
    ada, writer = site.user("ada", "approvers"), site.caller("writer")
    first, second = writer.call("put", key="a", value=1, sleep=0.2).approval, writer.call("remove", key="a").approval
    assert (waiting_before(Approval.objects.get(id=second)), waiting_before(Approval.objects.get(id=first))) == (
        [first],
        [],
    )
    seen = shown(second, first)
    for _ in range(2):
        voted = vote_on_each(seen, ada, approve=True, via="web")
        assert (voted.recorded, voted.refused) == ([first, second], {})
        writer.wait(second)
    put, remove = Action.objects.all()
    assert put.outcome_seq < remove.sent_seq
    assert (Vote.objects.count(), len(site.received()), len(site.received("other"))) == (2, 1, 1)


def test_each_is_checked_as_a_single_vote_is_and_none_runs_without_one_selected_before_it(site):
    site.apply(tools={"remove": {"approvers": "owners"}})
    ada, one, other = site.user("ada", "approvers"), site.caller("writer"), site.caller("writer")
    changed, behind = (one.call("put", key=key, value=1).approval for key in "ab")
    apart, theirs = other.call("put", key="c", value=1).approval, other.call("remove", key="c").approval
    seen = shown(changed, behind, apart, theirs) | {"apr_none": "0"}
    Action.objects.filter(approval=changed).update(arguments={"key": "z", "value": 1})

    voted = vote_on_each(seen, ada, approve=True, via="web")
    assert voted.recorded == [apart]
    reasons = {changed: "has changed", behind: "earlier request", theirs: "Only a member", "apr_none": "no approval"}
    assert {each: words in voted.refused[each] for each, words in reasons.items()} == dict.fromkeys(voted.refused, True)

    voted = vote_on_each(seen, ada, approve=False, note="Not now", via="web")
    assert voted.recorded == [behind]
    assert "Not now" in one.wait(behind).text
    with pytest.raises(Refused, match="at most"):
        vote_on_each(dict.fromkeys(map(str, range(MOST_AT_ONCE + 1)), "0"), ada, approve=True, via="web")


def test_when_one_is_asked_again_so_are_those_behind_it(site):
    store = Store(site, site.user("ada", "approvers"))
    store.put(a="old", b="old")
    writer = site.caller("writer")
    asked = [writer.call("put", key=key, value="new").approval for key in "ab"]
    store.put(a="someone else's")
    assert vote_on_each(shown(*asked), store.approver, approve=True, via="web").recorded == asked
    assert "earlier request" in eventually(lambda: Approval.objects.get(id=asked[1]).notice)
    assert (store.get("b"), Approval.objects.filter(state="waiting").count()) == ("old", 2)
