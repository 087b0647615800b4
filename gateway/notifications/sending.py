"""One try at one message. No transaction is open while a channel is waited for."""

import logging

from django.utils import timezone

from gateway.models import Notification, Worker
from gateway.models.columns import new_id
from gateway.notifications import outbox, scanner
from gateway.notifications.audience import Audience
from gateway.notifications.channels.channel import Channel, Undelivered
from gateway.notifications.channels.configured import channels
from gateway.notifications.matters import Matter, Topic, still_open, trusted_policy
from gateway.notifications.wording import Message, compose

logger = logging.getLogger(__name__)


def send_next(channel: Channel, recipient: str) -> None:
    if (notification := outbox.claim(channel.name, recipient)) is None:
        return
    policy = trusted_policy()
    audience = Audience(policy, only=recipient)
    matters = [
        matter
        for matter in still_open(notification.matters, policy)
        if recipient in channel.recipients(matter, audience)
    ]
    if not matters:
        outbox.drop(notification)
        return
    fault = _try(channel, compose(notification.label, notification.created_at, matters, audience), recipient)
    outbox.settle(notification, fault)
    if fault:
        logger.error("Notification %s by %s, try %d: %s", notification.label, channel.name, notification.tries, fault)


def send_test(channel: Channel, recipient: str) -> str:
    """Tried once, at once. It returns the fault, and enters the outbox so that the overview reflects it."""
    label, now = new_id("msg"), timezone.now()
    fault = _try(channel, compose(label, now, [Matter(Topic.TEST)], Audience(None)), recipient)
    Notification.objects.create(
        label=label,
        channel=channel.name,
        recipient=recipient,
        state=Notification.State.FAILED if fault else Notification.State.SENT,
        created_at=now,
        due_at=now,
        tries=1,
        tried_at=timezone.now(),
        fault=str(fault or ""),
    )
    return str(fault or "")


def send_unless_served() -> None:
    """For a command that raised an alarm. A gateway whose log is broken may refuse to start, and so stay silent."""
    try:
        _send_alarms()
    except Exception as error:
        # The database is known to be damaged, and no fault here may hide that finding.
        logger.error("Admins could not be notified: %s", error)


def _send_alarms() -> None:
    if not (among := channels()) or Worker.alive(timezone.now()).exists():
        return
    scanner.sound_alarms(among)
    turns = outbox.due(at_once=True)
    for channel in among:
        for recipient in turns.get(channel.name, ()):
            send_next(channel, recipient)


def _try(channel: Channel, message: Message, recipient: str) -> Undelivered | None:
    try:
        channel.send(message, recipient)
    except Undelivered as fault:
        return fault
    except Exception as error:
        # Its text and its traceback can quote the channel's address.
        return Undelivered(f"Sending failed inside the gateway: {type(error).__name__}.")
    return None
