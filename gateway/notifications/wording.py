"""A message, for people and for programs. Its links lead to pages that need a login, and hold no token."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from django.conf import settings

from gateway.models import Lookout
from gateway.notifications.audience import Audience
from gateway.notifications.matters import ABOUT_ACTIONS, ABOUT_TOOLS, FOR_APPROVERS, Matter, Topic
from gateway.policy.values import JsonObject
from gateway.policy.visible import visible
from gateway.registry.address import dashboard_address
from gateway.runtime.wording.requests import doubt_about

MOST_LISTED = 10
MOST_TOOLS = 3

_CALL = "A call to {tools} by {agent}"
_SENTENCES = {
    Topic.UNVERIFIED: "The audit log failed verification",
    Topic.UNSIGNED: "No checkpoint was signed, because the audit log or its signing key is not as it was",
    Topic.UNKNOWN: doubt_about(_CALL),
    Topic.UNDO_UNKNOWN: doubt_about(_CALL, undo=True),
    Topic.CHANGED: "{tools} was withheld, because its definition changed",
    Topic.MISSING: "{tools} was withheld, because its server stopped offering it",
    Topic.EXPIRING: "A request by {agent} to use {tools} is about to expire",
    Topic.REQUESTED: "{agent} asks to use {tools}",
    Topic.TEST: "This is a test of notifications",
}


@dataclass(frozen=True, slots=True)
class Message:
    label: str
    created_at: datetime
    matters: Sequence[Matter]
    audience: Audience
    address: str

    @property
    def title(self) -> str:
        more = len(self.matters) - 1
        return f"Govsite: {_sentence(self.matters[0], '{}')}" + (f", and {more} more" if more else "")

    def text(self, *, name: str = "{}", link: str = "{}") -> str:
        """`name` and `link` are the forms in which a channel needs those written."""
        parts = [(_sentence(each, name) + _deadline(each), self._link(each)) for each in self.matters[:MOST_LISTED]]
        if rest := self.matters[MOST_LISTED:]:
            page = "approvals/" if all(matter.topic in FOR_APPROVERS for matter in rest) else ""
            parts.append((f"And {len(rest)} more", f"{self.address}/{page}"))
        return "\n".join(f"{words}.\n{link.format(url)}\n" for words, url in parts)

    @property
    def payload(self) -> JsonObject:
        data = {"title": self.title, "events": [self._event(matter) for matter in self.matters]}
        return {"type": "govsite.notification", "timestamp": self.created_at.isoformat(), "data": data}

    def _event(self, matter: Matter) -> JsonObject:
        return {
            "type": matter.topic.value,
            "id": matter.subject or None,
            "agent": matter.agent or None,
            "tools": list(matter.tools),
            "expires_at": matter.expires_at and matter.expires_at.isoformat(),
            "groups": list(matter.groups),
            "users": [user.username for user in self.audience.people(matter)],
            "url": self._link(matter),
        }

    def _link(self, matter: Matter) -> str:
        if matter.topic in FOR_APPROVERS:
            return f"{self.address}/approvals/{quote(matter.subject)}/"
        if matter.topic in ABOUT_TOOLS:
            return f"{self.address}/tools/{quote(matter.subject)}/"
        if matter.topic in ABOUT_ACTIONS:
            return f"{self.address}/runs/{quote(matter.run)}/"
        return f"{self.address}/" if matter.topic is Topic.TEST else f"{self.address}/audit/"


def compose(label: str, created_at: datetime, matters: Sequence[Matter], audience: Audience) -> Message:
    served = Lookout.objects.values_list("address", flat=True).first()
    return Message(label, created_at, matters, audience, settings.GOVSITE_PUBLIC_URL or served or dashboard_address())


def _sentence(matter: Matter, name: str) -> str:
    tools = ", ".join(map(name.format, matter.tools[:MOST_TOOLS])) + (
        " and others" if matter.tools[MOST_TOOLS:] else ""
    )
    return visible(_SENTENCES[matter.topic].format(agent=name.format(matter.agent), tools=tools))


def _deadline(matter: Matter) -> str:
    return f". Decide by {matter.expires_at:%Y-%m-%d %H:%M} UTC" if matter.expires_at else ""
