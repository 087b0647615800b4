"""Bundling, trying again, and sending once."""

from datetime import timedelta

from django.utils import timezone

from gateway.audit.log import read_head
from gateway.models import Lookout, Notification
from gateway.notifications import outbox, scanner
from gateway.notifications.channels.configured import channels
from gateway.notifications.sending import send_next
from tests.audit import forgery
from tests.notifications.office import ADDRESS
from tests.web.plans import words


def ask(writer, *keys):
    return [("approval.requested", writer.call("put", key=str(key), value="1").approval) for key in keys]


def test_a_burst_is_one_message_and_the_next_keeps_its_distance(writer, office, mailbox, monkeypatch):
    monkeypatch.setattr(outbox, "QUIET", timedelta(minutes=2))
    monkeypatch.setattr(outbox, "SPACING", timedelta(minutes=30))
    office.person("ada", "approvers")
    office.configure(EMAIL_URL=mailbox.url)
    for keys in (range(6), range(6, 12)):
        ask(writer, *keys)
        office.look()
    assert outbox.due() == {}
    office.let_pass(minutes=2)
    assert outbox.due() == {"email": ["ada"]}
    office.deliver()
    assert mailbox.mails[0].get_content().splitlines()[-2:] == ["And 2 more.", f"{ADDRESS}/approvals/"]
    assert mailbox.take() == [("ada", "Govsite: writer asks to use put, and 11 more")]

    ask(writer, "later")
    office.look()
    office.let_pass(minutes=20)
    assert outbox.due() == {}
    office.let_pass(minutes=10)
    assert outbox.due() == {"email": ["ada"]}


def test_a_failed_message_is_tried_at_growing_intervals_and_shown_to_admins(site, writer, office, web, caplog):
    root, ada = office.person("root", admin=True), office.person("ada", "approvers")
    office.configure(WEBHOOK_URL=f"http://{web.host}/SECRET-PATH")
    web.status, asked, pauses = 503, ask(writer, "a"), []
    for _ in range(8):
        office.let_pass(minutes=5)
        office.deliver()
        queued = Notification.objects.get()
        pauses.append((queued.due_at - queued.tried_at).total_seconds())
    assert pauses == [5, 10, 20, 40, 80, 160, 300, 300]
    later = ask(writer, "b")
    office.deliver()
    assert len(web.posts) == 8

    for shown in (words(site.pages(root).get("/")), site.command("notifications", "list", "--json"), caplog.text):
        assert "GOVSITE_WEBHOOK_URL answered HTTP 503." in shown and "SECRET-PATH" not in shown
    assert "HTTP 503" not in words(site.pages(ada).get("/"))

    web.status = 204
    office.let_pass(minutes=5)
    office.deliver(), office.deliver()
    assert [post.events for post in web.posts] == [asked] * 9 + [later]
    assert len({post.headers["webhook-id"] for post in web.posts[:9]}) == 1
    assert "HTTP 503" not in words(site.pages(root).get("/"))


def test_trying_ends_when_the_request_is_settled_or_the_tries_run_out(site, writer, office, web):
    ada = office.person("ada", "approvers")
    office.configure(WEBHOOK_URL=f"http://{web.host}/")
    web.status, [(_, approval)] = 500, ask(writer, "a")
    office.deliver()
    site.vote(approval, ada, approve=False)
    office.let_pass(minutes=1)
    office.deliver()
    assert (len(web.posts), Notification.objects.get().state) == (1, "dropped")

    ask(writer, "b")
    office.look()
    outbox.waiting().update(tries=outbox.MOST_TRIES - 1)
    office.deliver()
    assert Notification.objects.last().state == "failed"
    office.let_pass(days=7)
    outbox.forget_old()
    assert not Notification.objects.exists()


def test_of_two_processes_that_race_one_queues_and_one_sends(writer, office, web, monkeypatch):
    office.configure(WEBHOOK_URL=f"http://{web.host}/")
    asked, [webhook] = ask(writer, "a"), channels()

    def overtake(module, name, rival):
        """The rival does its whole turn between this process's reading and its writing."""
        real = getattr(module, name)

        def overtaken(*arguments):
            monkeypatch.setattr(module, name, real)
            rival()
            return real(*arguments)

        monkeypatch.setattr(module, name, overtaken)

    overtake(scanner, "logged", office.look)
    office.look()
    assert Notification.objects.count() == 1

    overtake(outbox, "_unmoved", lambda: outbox.claim("webhook", ""))
    send_next(webhook, "")
    office.deliver()
    assert web.posts == []
    # The rival has died with its claim.
    office.let_pass(seconds=outbox.LEASE.total_seconds())
    office.deliver(), office.deliver()
    assert [post.events for post in web.posts] == [asked]


def test_the_cursor_crosses_pages_and_recovers_from_a_shorter_log_and_a_fast_clock(writer, office, web, monkeypatch):
    monkeypatch.setattr(scanner, "PAGE", 3)
    office.configure(WEBHOOK_URL=f"http://{web.host}/")
    forgery.add_calls(7)
    asked = ask(writer, "a")
    office.deliver()
    assert [post.events for post in web.posts] == [asked]

    Lookout.objects.update(seq=1000)
    office.look()
    assert Lookout.objects.get().seq == read_head().seq
    office.let_pass(days=-30)
    office.look()
    assert Lookout.objects.get().reminded_to <= timezone.now()
