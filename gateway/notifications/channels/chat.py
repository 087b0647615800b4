"""Chat, through apprise. Each target is a channel of its own, so that it fails and is tried again alone."""

import logging
import threading
from typing import Any

from django.conf import settings

from gateway.notifications.audience import Audience
from gateway.notifications.channels import channel
from gateway.notifications.channels.channel import EVERYONE, Undelivered
from gateway.notifications.matters import Matter
from gateway.notifications.wording import Message
from gateway.policy.written.specs import REQUESTER

MISSING = "Chat is configured, and apprise is not installed."
INSTALL = "Install Govsite with its `chat` extra, or unset GOVSITE_CHAT_URL and GOVSITE_CHAT_GROUPS."

# Apprise loads its plugins at first use.
_loading = threading.Lock()


class Chat:
    """With a group, it takes that group's requests. Without one, it takes whatever has no target of its own."""

    def __init__(self, url: str, group: str = "") -> None:
        self.name = f"chat:{group}" if group else "chat"
        self._source = f"The URL of {group} in GOVSITE_CHAT_GROUPS" if group else "GOVSITE_CHAT_URL"
        self._url, self._group = url, group

    def recipients(self, matter: Matter, audience: Audience) -> list[str]:
        """What a person confirms for themselves is no channel's business."""
        groups = set(matter.groups or [""]) - {REQUESTER}
        places = {group if group in settings.GOVSITE_CHAT_GROUPS else "" for group in groups}
        return [EVERYONE] if self._group in places else []

    def send(self, message: Message, recipient: str) -> None:
        target = self.target()
        # Apprise escapes plain text for a service that reads HTML. For Markdown its escapes would break the links.
        form = "markdown" if target[0].resolve_format("text") == "markdown" else "text"
        # Many services find markup and links even in plain text, but not between backticks, which no name can hold.
        body = message.text(name="`{}`", link="[Open in Govsite]({})" if form == "markdown" else "{}")
        result = target.notify(title="Govsite", body=body, body_format=form, timeout=channel.TIMEOUT_SECONDS)
        if not result:
            raise Undelivered(f"{self._source} did not take the message: {result.status.name.lower()}.")

    def target(self) -> Any:
        # They quote URLs and replies, which can hold secrets.
        for name in ("apprise", "urllib3"):
            logging.getLogger(name).propagate = False
        with _loading:
            try:
                # Late, because it is slow to import, large and optional.
                import apprise
            except ImportError:
                raise Undelivered(f"{MISSING} {INSTALL}") from None
            # By default each message would have its readers load an icon from apprise's site.
            asset = apprise.AppriseAsset(app_id="Govsite", app_desc="Govsite", image_url_mask="", image_url_logo="")
            target = apprise.Apprise(asset=asset)
            if not target.add(self._url) or len(target) != 1:
                raise Undelivered(f"{self._source} is not one URL that apprise knows.", final=True)
        return target
