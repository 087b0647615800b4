"""What a person does leaves the log's lock for costly work too, and then goes by things as they are."""

from functools import partial

import pytest

from gateway.audit import transactions
from gateway.models import Action, Approval
from gateway.policy.controls.allowances import Terms
from gateway.refusals import Refused
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals import allowances, batches, edits, offers
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.state.ballots import ballot
from tests.costs.test_races import LONG, ON_WORDS

UNDO = {"tool": "put", "args": {"key": "args.key", "value": "args.value.lowerAscii()"}}
IN_A_CHILD = ON_WORDS | {"tools": ["put"], "when": "size(lists.range(size(args))) == 0"}
TERMS = Terms(agent="writer", tools=("put",), when="size(args) == 2", seconds=600)


def _shown():
    return {approval.id: ballot(approval) for approval in Approval.objects.all()}


def _edit(site, ann):
    action = Action.objects.first()
    edited, digest = {"key": "a", "value": LONG.upper()}, ballot(action.approval)
    return partial(edits.edit, action.approval_id, action.id, ann, edited, digest=digest, via="host")


def _give(site, ann):
    return partial(allowances.give, TERMS, ann, shown=_shown(), via="host")


def _take(site, ann):
    approval = Approval.objects.first()
    digest = offers.offers_to(current_policy(), "ann", approval)[0].digest
    return partial(offers.take, approval.id, ann, digest=digest, via="host")


def _finish(site, ann):
    return partial(finish_run, Action.objects.first().run_id, actor="test")


def _end_on_its_page(site, ann):
    return partial(site.pages(site.user("root", admin=True)).post, f"/runs/{Action.objects.first().run_id}/end/")


def _resolve_on_its_page(site, ann):
    Action.objects.update(state="unknown")
    Approval.objects.update(state="approved")
    action = Action.objects.get()
    return partial(site.pages(ann).post, f"/runs/{action.run_id}/actions/{action.id}/", {"choice": "ran"})


def _vote_on_each(site, ann):
    return partial(batches.vote_on_each, _shown(), ann, approve=False, via="host")


def prepared(site, deed, writes=1):
    site.apply(tools={"put": {"undo": UNDO, "allowances": "1h"}}, rules=[IN_A_CHILD])
    review = "together" if deed in (_finish, _end_on_its_page) else "each"
    writer = site.caller(key=start_run("writer", launcher="test", review=review)[1])
    for number in range(writes):
        writer.call("put", key=str(number), value="Too long a call has no offer." if deed is _take else LONG)
    return deed(site, site.user("ann", "approvers"))


@pytest.mark.parametrize(
    ("deed", "done"),
    [
        (_edit, Action.objects.filter(edited_by="ann")),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                (_give, Approval.objects.filter(state="approved")),
                (_take, Approval.objects.filter(state="approved")),
                (_finish, Approval.objects.filter(plan=True)),
                (_end_on_its_page, Approval.objects.filter(plan=True)),
                (_resolve_on_its_page, Action.objects.filter(state="done").exclude(undo_call="")),
            ]
        ),
    ],
)
def test_calls_go_on_while_a_person_waits_for_the_child(site, while_worked_out, deed, done):
    do, reader = prepared(site, deed), site.caller("reader")
    with while_worked_out(do) as doing:
        assert (reader.call("echo", text="short").verdict, done.exists()) == ("allow", False)
    doing.result()
    assert done.count() == 1


@pytest.mark.slow
def test_an_edit_does_not_pass_a_rejection_that_came_meanwhile(site, while_worked_out):
    with while_worked_out(prepared(site, _edit)) as editing:
        site.vote(Approval.objects.get().id, site.user("bob", "approvers"), approve=False)
    with pytest.raises(Refused, match="bob has already rejected"):
        editing.result()
    assert not site.entries(kind="edit")


@pytest.mark.slow
@pytest.mark.parametrize("deed", [_give, _take, _finish, _end_on_its_page, _vote_on_each])
def test_many_costly_requests_do_not_each_make_it_begin_again(site, monkeypatch, deed):
    do, tries, locked_log = prepared(site, deed, writes=4), [], transactions.locked_log
    monkeypatch.setattr(transactions, "locked_log", lambda: (tries.append(transactions.holds_log()), locked_log())[1])
    do()
    assert tries.count(False) == 2
