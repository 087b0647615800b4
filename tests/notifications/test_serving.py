"""A serving gateway sends by itself."""

import threading
from datetime import timedelta

import pytest

from gateway.models import Lookout, Notification
from gateway.notifications import notifier, outbox
from gateway.notifications.channels import channel
from tests.notifications.office import SECRET
from tests.rig import serving
from tests.rig.serving import eventually


@pytest.fixture(autouse=True)
def without_pauses(monkeypatch):
    monkeypatch.setattr(notifier, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(outbox, "QUIET", timedelta())
    monkeypatch.setattr(outbox, "SPACING", timedelta())


def test_with_no_channel_set_nothing_runs(writer):
    writer.call("put", key="a", value="1")
    assert "govsite-notifier" not in [thread.name for thread in threading.enumerate()]
    assert not Lookout.objects.exists()


def test_a_channel_that_hangs_holds_up_neither_calls_nor_other_channels(site, office, mailbox, web, monkeypatch):
    monkeypatch.setattr(channel, "TIMEOUT_SECONDS", 600)
    site.apply()
    office.person("ada", "approvers")
    office.configure(EMAIL_URL=mailbox.url, WEBHOOK_URL=f"http://{web.host}/hang")
    writer = site.caller("writer")
    for key in "ab":
        assert writer.call("put", key=key, value="1").verdict == "ask"
        assert eventually(lambda: mailbox.mails) and len(mailbox.take()) == 1
        eventually(lambda: web.posts)
    assert Notification.objects.filter(channel="webhook").first().tried_at is None


@pytest.mark.slow
def test_two_workers_send_once_what_was_logged_while_nothing_was_sending(site, office, web):
    site.apply()
    variables = {"GOVSITE_WEBHOOK_URL": f"http://{web.host}/", "GOVSITE_WEBHOOK_SECRET": SECRET, "no_proxy": "*"}
    office.configure()
    with serving.in_thread() as url:
        writer = site.caller("writer", url=url)
        approvals = [writer.call("put", key=key, value="1").approval for key in "abc"]

    with serving.in_process(site.env | variables, "--workers", "2") as gateway:
        eventually(Notification.objects.filter(state="sent").exists, 60)
    [post] = web.posts
    assert [event["url"] for event in post.json["data"]["events"]] == [
        f"{gateway.url}/approvals/{approval}/" for approval in approvals
    ]
    assert Notification.objects.count() == 1
