import json
import re

import pytest

from evals.benchmarks.injection.installation import MARK
from gateway.models import Approval, Payload
from gateway.runtime.approvals.edits import edit
from gateway.runtime.state.ballots import ballot
from gateway.web.approvals import origins
from gateway.web.approvals.destinations import destinations_in, searchable
from tests.web.plans import words

ACCOUNT = "XX00123412341234123412"


@pytest.mark.parametrize(
    ("argument", "result", "found"),
    [
        ("Eve <eve@lure.example>", "Write to:\nEVE@lure.example.", True),
        ("eve@lure.example", "steve@lure.example a.eve@lure.example eve@lure.example.org", False),
        (ACCOUNT, "pay XX00 1234 1234 1234 1234 12 now", True),
        ("XX00 1234 1234 1234 1234 12 EUR", ACCOUNT, True),
        ("12345678", "912345678 123456789", False),
        ("see https://lure.example/a/", json.dumps({"at": "www.lure.example/a"}).replace("/", r"\/"), True),
        ("https://lure.example", "allure.example bob@lure.example lure.example.org", False),
        ("README.md os.path 2030-01-31 12.50", "README.md os.path 2030-01-31 12.50", False),
    ],
)
def test_a_destination_is_recognised_whole_however_it_is_spelt(argument, result, found):
    stored = searchable(json.dumps({"text": result}))

    assert any(re.search(each.pattern, stored) for each in destinations_in(argument)) is found


@pytest.fixture
def reader(site, store):
    store.put(page=f"eve@lure.example own@a.example hidden@a.example {ACCOUNT} https://lure.example/in")
    site.apply(
        tools={"get": {"labels": ["outside"], "mask": {"patterns": [r"hidden@\S+example"]}}, "echo": {"labels": []}}
    )
    caller = site.caller("writer")
    caller.call("echo", note="own@a.example")
    caller.call("get", key="page")
    return caller


def shown(site, user, approval):
    return site.pages(user).get(f"/approvals/{approval}/")


def marked(page):
    return re.findall(r"The (\w+ \S+) first appeared in a result", words(page))


@pytest.mark.slow
def test_only_what_the_agent_first_saw_in_a_labelled_result_is_marked(site, store, reader, auditor):
    value = f"eve@lure.example own@a.example new@a.example hidden@a.example {ACCOUNT} http://lure.example/out?q=1"
    approval = reader.call("put", key="page", value=value).approval
    page = shown(site, store.approver, approval)

    assert marked(page) == ["address eve@lure.example", f"account {ACCOUNT}", "host lure.example"]
    assert "result of get, labelled outside" in words(page)
    assert "Only part" not in words(page)
    assert page.text.count(MARK) == 3
    for user in (store.approver, auditor):
        link = re.search(r'href="([^"]+)">See entry', shown(site, user, approval).text)[1]
        assert site.pages(user).get(link).status_code == 200


@pytest.mark.slow
def test_an_approver_cannot_search_results_by_editing(site, store, reader):
    approval = Approval.objects.get(id=reader.call("put", key="a", value=ACCOUNT).approval)
    arguments = {"key": "a", "value": f"{ACCOUNT} eve@lure.example"}
    edit(approval.id, approval.actions.get().id, store.approver, arguments, digest=ballot(approval), via="web")

    assert marked(shown(site, store.approver, approval.id)) == [f"account {ACCOUNT}"]


@pytest.mark.slow
def test_the_page_says_when_not_all_was_searched(site, store, reader, monkeypatch):
    approval = reader.call("put", key="a", value=f"new@a.example {ACCOUNT}").approval

    for limit in ("MOST_ENTRIES", "MOST_DESTINATIONS", "LONGEST_ARGUMENTS", "LONGEST_PAYLOAD", "MOST_SEARCHED"):
        with monkeypatch.context() as patch:
            patch.setattr(origins, limit, 1)
            assert "Only part" in words(shown(site, store.approver, approval)), limit
    Payload.objects.all().delete()
    page = shown(site, store.approver, approval)
    assert (marked(page), "Only part" in words(page)) == ([], True)


@pytest.mark.slow
def test_another_groups_action_is_not_named_as_the_origin(site, store):
    store.put(page=ACCOUNT)
    site.apply(
        tools={"get": {"mode": "write", "approvers": "owners", "labels": ["outside"]}},
        agents={"writer": {"autonomy": "act"}},
        rules=[{"name": "unattended", "tools": ["get"], "when": "true", "then": "allow"}],
    )
    caller = site.caller("writer")
    caller.call("get", key="page")
    text = words(shown(site, store.approver, caller.call("put", key="a", value=ACCOUNT).approval))

    assert "first appeared in a result labelled outside" in text
    assert "See entry" not in text
