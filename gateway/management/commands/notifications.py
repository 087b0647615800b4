from typing import Any

from django.core.management.base import CommandParser

from gateway.identity.people import find_person
from gateway.management.base import CHECK_FAILED, Failure, GovsiteCommand, text
from gateway.models import Notification
from gateway.notifications.audience import Audience
from gateway.notifications.channels.channel import EVERYONE
from gateway.notifications.channels.configured import channels
from gateway.notifications.channels.mail import Mail
from gateway.notifications.matters import Topic
from gateway.notifications.sending import send_test

MOST_LISTED = 200


class Command(GovsiteCommand):
    help = "Messages to approvers and admins, by email, webhook and chat."

    def add_arguments(self, parser: CommandParser) -> None:
        test = self.subcommand(parser, "test", self.test, "Send a test message through each channel that is set.")
        test.add_argument("--user", type=text, metavar="NAME", help="who gets the email (default: every admin)")
        self.subcommand(parser, "list", self.show, f"List the outbox's newest {MOST_LISTED} messages.", listing=True)

    def test(self, *, user: str | None, **_: Any) -> None:
        if not (among := channels()):
            raise Failure("No channel is set. Set GOVSITE_EMAIL_URL, GOVSITE_WEBHOOK_URL or GOVSITE_CHAT_URL.")
        people = [find_person(user).username] if user else [a.username for a in Audience(None).admins if a.email]
        failed = False
        for channel in among:
            if not (recipients := people if isinstance(channel, Mail) else [EVERYONE]):
                self.say("email: No admin has an email address. Name someone who has, with --user.")
                failed = True
            for recipient in recipients:
                fault = send_test(channel, recipient)
                self.say(f"{channel.name}{recipient and f' to {recipient}'}: {fault or 'sent'}")
                failed |= bool(fault)
        if failed:
            raise Failure("Not every test message was sent.", CHECK_FAILED)

    def show(self, *, as_json: bool, **_: Any) -> None:
        rows = [
            {
                "id": each.label,
                "created_at": each.created_at,
                "channel": each.channel,
                "to": each.recipient,
                "about": sorted({key.partition(" ")[0] for key in each.matters}) or [Topic.TEST.value],
                "state": each.state,
                "tries": each.tries,
                "next_try": each.due_at if each.state == Notification.State.WAITING else None,
                "fault": each.fault,
            }
            for each in Notification.objects.order_by("-id")[:MOST_LISTED]
        ]
        columns = ["id", "created_at", "channel", "to", "about", "state", "tries", "fault"]
        empty = "The outbox is empty. `govsite notifications test` tries each channel."
        self.listing(rows, columns, as_json=as_json, empty=empty)
