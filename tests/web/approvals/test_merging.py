"""Saving an edit after a colleague's."""

import html
import re

from gateway.models import Action
from gateway.web.approvals.merging import merged
from tests.web.plans import words


def fields(response, **changes):
    """What a browser would send from the page, with these arguments typed over."""
    text = response.text
    sent = dict(re.findall(r'name="(ballot|basis|once)" value="([^"]*)"', text))
    sent |= {
        name: html.unescape(value) for name, value in re.findall(r'<textarea name="(.*?)".*?>\n(.*?)<', text, re.S)
    }
    names = {name: key for key, name in re.findall(r'for="id_(argument-\w+)"><code>(\w+)', text)}
    return sent | {names[name]: value for name, value in changes.items()}


def test_a_colleagues_change_is_shown_and_kept_and_saving_again_succeeds(site, approver, writer):
    approval = writer.call("put", key="a", value="draft", tag="old").approval
    path, pages = f"/approvals/{approval}/edit/{Action.objects.get().id}/", site.pages(approver)
    site.user("bo", "approvers")

    def colleague(arguments):
        site.command("approvals", "edit", approval, "--as", "bo", "--arguments", arguments)

    mine = fields(pages.get(path), value="mine")
    colleague('{"key": "theirs", "value": "draft", "size": 5}')
    assert "NaN" in words(pages.post(path, mine | {"others": '{"n": NaN}'}))
    first = pages.post(path, mine)
    assert first.status_code == 409
    assert re.search("bo changed the arguments.*−a.*theirs.*size added.*5.*tag left out.*old", words(first))
    assert "both changed" not in words(first)

    colleague('{"key": "theirs", "value": [1], "size": 5}')
    second = pages.post(path, fields(first))
    assert "You both changed value," in words(second)
    assert Action.objects.get().edited_by == "bo"
    assert [pages.post(path, fields(second)).status_code for _ in range(2)] == [302, 302]
    assert Action.objects.get().arguments == {"key": "theirs", "value": "mine", "size": 5}
    assert len(site.entries(kind="edit")) == 3


def test_leaving_out_adding_and_a_change_of_type_are_changes():
    stood = {"gone": 1, "typed": 1, "alike": 1}
    mine, theirs = {"typed": True, "alike": 2, "new": None}, {"gone": 2, "typed": 1, "alike": 2}
    both, clashes = merged(stood, mine=mine, theirs=theirs)
    assert (both, both["typed"] is True, clashes) == (mine, True, ["gone"])
