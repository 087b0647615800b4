from django.db import connection
from django.test.utils import CaptureQueriesContext

from gateway.models import Action, Approval
from gateway.runtime.state.ballots import ballot
from gateway.web.approvals.editing import ArgumentsForm
from tests.web.plans import words


def test_a_plan_shows_its_reads_costs_and_changes_and_writes_nothing(site, store, auditor):
    store.put(a="the old secret")
    _, plan = store.plan(a="new", missing="2")
    pages = site.pages(store.approver)
    with CaptureQueriesContext(connection) as queries:
        text = words(pages.get(f"/approvals/{plan}/"))
    assert all(query["sql"].startswith("SELECT") and "FOR UPDATE" not in query["sql"] for query in queries)
    expected = [
        *("1 of its 2 steps cannot be undone", "1. put", "−the old secret +new", "Yes, with put", "leaves 9"),
        *("2. put", "No. The gateway could not read", "leaves 8", "Its labels: untrusted", "the handbook", "0 of 1"),
    ]
    places = [text.index(part) for part in expected]
    assert places == sorted(places)
    assert "old secret" not in site.pages(auditor).get(f"/approvals/{plan}/").text


def test_an_edit_that_is_stale_malformed_denied_or_not_theirs_changes_nothing(site, store, auditor):
    approval = Approval.objects.get(id=site.caller("writer").call("put", key="a", value=[1]).approval)
    action = approval.actions.get()
    path, pages = f"/approvals/{approval.id}/edit/{action.id}/", site.pages(store.approver)
    (_, key, omit_key), (_, value, _) = ArgumentsForm(None, action.arguments, "").rows()
    good = {"ballot": ballot(approval), key.name: "my typing", value.name: "null", "others": "{}"}

    for change, status, message in [
        ({"ballot": "0" * 64}, 409, "has changed since"),
        ({value.name: "[1,"}, 400, "not JSON"),
        ({value.name: "NaN"}, 409, "NaN or infinite"),
        ({"others": '{"key": "b"}'}, 400, "a field of its own"),
        ({omit_key.name: "on"}, 409, "policy denies"),
    ]:
        answer = pages.post(path, good | change)
        assert (answer.status_code, message in answer.text, "my typing" in answer.text) == (status, True, True)
    assert site.pages(auditor).post(path, good).status_code == 403
    assert site.pages(site.user("owner", "owners")).post(path, good).status_code == 404
    assert Action.objects.get().arguments == {"key": "a", "value": [1]}
    assert pages.post(path, good).status_code == 302
    assert Action.objects.get().arguments == {"key": "my typing", "value": None}


def test_the_edit_page_shows_invisible_characters_and_keeps_them_if_they_are_left(site, store):
    text = "pay \u202e001\u200b"
    approval = Approval.objects.get(id=site.caller("writer").call("put", key="a\tb", value=text).approval)
    action = approval.actions.get()
    path, pages = f"/approvals/{approval.id}/edit/{action.id}/", site.pages(store.approver)
    page = pages.get(path).text
    assert ("\u202e" in page, "pay \\u202e001\\u200b" in page, "a\tb" in page) == (False, True, True)
    (_, key, _), (_, value, _) = ArgumentsForm(None, action.arguments, "").rows()
    pages.post(path, {"ballot": ballot(approval), key.name: "b", value.name: value.initial, "others": "{}"})
    assert Action.objects.get().arguments == {"key": "b", "value": text}
