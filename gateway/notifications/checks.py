"""Django system checks of the channels. The deploy checks send nothing: `govsite notifications test` does."""

from importlib.util import find_spec
from typing import Any

from django.conf import settings
from django.core import checks
from django.core.checks import CheckMessage
from django.db import DatabaseError

from gateway.notifications import outbox
from gateway.notifications.audience import Audience
from gateway.notifications.channels import chat
from gateway.notifications.channels.channel import Undelivered
from gateway.notifications.channels.configured import channels, chats
from gateway.notifications.matters import trusted_policy
from gateway.policy.controls.approvers import approver_groups
from gateway.policy.written.specs import REQUESTER


@checks.register("govsite")
def chat_is_installed(**_: Any) -> list[CheckMessage]:
    if chats() and not find_spec("apprise"):
        return [checks.Error(chat.MISSING, hint=chat.INSTALL, id="notifications.E001")]
    return []


@checks.register("govsite", deploy=True)
def channels_are_sound(**_: Any) -> list[CheckMessage]:
    if not channels():
        hint = "Set GOVSITE_EMAIL_URL, GOVSITE_WEBHOOK_URL or GOVSITE_CHAT_URL, and run `govsite notifications test`."
        return [_warning(1, "Nobody is told when a request waits or the audit log fails verification.", hint)]
    found = []
    if settings.GOVSITE_EMAIL.get("exposed"):
        hint = "Start GOVSITE_EMAIL_URL with smtp+starttls:// or smtps://."
        found.append(_warning(2, "Email crosses the network unencrypted.", hint))
    if settings.GOVSITE_WEBHOOK.get("exposed"):
        hint = "Start GOVSITE_WEBHOOK_URL with https://."
        found.append(_warning(3, "The webhook crosses the network unencrypted.", hint))
    for each in chats() if find_spec("apprise") else ():
        try:
            each.target()
        except Undelivered as fault:
            hint = "Write it as apprise's page for that service shows."
            found.append(checks.Error(str(fault), hint=hint, id="notifications.E002"))
    return found


@checks.register("govsite", deploy=True)
def people_are_reached(**_: Any) -> list[CheckMessage]:
    try:
        return [*_unreached(), *_failing()] if channels() else []
    except DatabaseError:
        return [_warning(7, "Who is notified cannot be checked without the database.", "Run `govsite migrate`.")]


def _unreached() -> list[CheckMessage]:
    if (policy := trusted_policy()) is None:
        return []
    found, audience = [], Audience(policy)
    groups = approver_groups(policy.snapshot) - {REQUESTER}
    people = [*audience.admins, *(user for group in groups for user in audience.members(group))]
    if settings.GOVSITE_EMAIL and (names := sorted({user.username for user in people if not user.email})):
        hint = "Give each an email address in the admin, under Users."
        found.append(_warning(4, f"These approvers and admins get no email: {', '.join(names)}.", hint))
    if strays := sorted(settings.GOVSITE_CHAT_GROUPS.keys() - groups):
        hint = "Spell each as the `approvers` of a tool or a rule does, or take it out."
        found.append(_warning(5, f"GOVSITE_CHAT_GROUPS names groups that approve nothing: {', '.join(strays)}.", hint))
    return found


def _failing() -> list[CheckMessage]:
    hint = "Mend the cause, and run `govsite notifications test`."
    faults = outbox.failing([channel.name for channel in channels()])
    return [_warning(6, f"Notifications by {fault['channel']} are failing. {fault['fault']}", hint) for fault in faults]


def _warning(number: int, text: str, hint: str) -> CheckMessage:
    return checks.Warning(text, hint=hint, id=f"notifications.W{number:03}")
