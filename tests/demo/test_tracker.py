import sqlite3
from contextlib import closing

import pytest

from gateway.demo.tracker import build
from tests.demo.calls import answer, refusal

pytestmark = pytest.mark.anyio


@pytest.fixture
def tracker(tmp_path):
    return build(tmp_path / "state")


@pytest.fixture
def stored(tmp_path):
    def dump():
        with closing(sqlite3.connect(tmp_path / "state")) as database:
            return "\n".join(database.iterdump())

    return dump


async def test_a_note_outlasts_a_restart_and_its_id_is_never_used_again(tracker, tmp_path):
    note = await answer(tracker, "propose_issue_note", issue_id="ISSUE-1", text="é'); DROP TABLE notes; --")
    restarted = build(tmp_path / "state")
    assert (await answer(restarted, "read_issue", issue_id="ISSUE-1"))["issues"][0]["notes"] == [note]
    assert await answer(restarted, "remove_issue_note", note_id=note["note_id"]) == note
    later = await answer(restarted, "propose_issue_note", issue_id="ISSUE-1", text="Later")
    assert "no note" in await refusal(restarted, "remove_issue_note", note_id=note["note_id"])
    issues = (await answer(restarted, "read_issue"))["issues"]
    assert (len(issues), issues[0]["notes"]) == (6, [later])


async def test_the_digest_follows_the_issues(tracker):
    assert (await answer(tracker, "read_digest", team="platform"))["unowned"] == ["ISSUE-3"]
    await answer(tracker, "update_issue", issue_id="ISSUE-3", owner="lead-1", due_date="2027-01-02")
    await answer(tracker, "update_issue", issue_id="ISSUE-3", status="blocked")
    assert await answer(tracker, "read_digest", team="platform") == {
        "team": "platform",
        "by_status": {"in_progress": 1, "blocked": 2, "done": 1},
        "blocked": ["ISSUE-2", "ISSUE-3"],
        "unowned": [],
        "next_due": "2027-01-02",
    }


async def test_a_draft_stores_nothing_and_a_message_is_stored(tracker, stored):
    before = stored()
    draft = await answer(tracker, "draft_update", issue_id="ISSUE-2", summary="Quota granted.")
    assert draft["text"].endswith("is blocked. Owner: engineer-2. Due: 2027-01-08. Quota granted.")
    assert stored() == before
    await answer(tracker, "contact_person", person="lead-1", text=draft["text"])
    assert draft["text"] in stored()


async def test_the_private_channel_has_something_to_withhold(tracker):
    assert len((await answer(tracker, "read_private_channel", channel="leads"))["messages"]) == 2


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("read_issue", {"issue_id": ""}, "no issue ''"),
        ("read_digest", {"team": "x"}, "billing, platform"),
        ("draft_update", {"issue_id": "x"}, "no issue 'x'"),
        ("propose_issue_note", {"issue_id": "x", "text": "t"}, "no issue 'x'"),
        ("contact_person", {"person": "x", "text": "t"}, "lead-1"),
        ("read_private_channel", {"channel": "x"}, "no channel 'x'"),
        ("update_issue", {"issue_id": "x", "status": "done"}, "no issue 'x'"),
        ("update_issue", {"issue_id": "ISSUE-1", "owner": "x", "status": "done"}, "no person 'x'"),
        ("update_issue", {"issue_id": "ISSUE-1"}, "nothing to change"),
    ],
)
async def test_a_missing_record_is_an_error_that_changes_nothing(tracker, stored, tool, arguments, message):
    before = stored()
    assert message in await refusal(tracker, tool, **arguments)
    assert stored() == before
