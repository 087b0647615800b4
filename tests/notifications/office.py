"""An installation whose notifications a test sends by hand, so that it can tell when nothing comes."""

import base64
import os
import runpy
from datetime import timedelta
from unittest.mock import patch

from django.db.models import F

from gateway.models import Approval, Lookout, Notification
from gateway.notifications import outbox, scanner
from gateway.notifications.channels.configured import channels
from gateway.notifications.sending import send_next
from govsite.settings import notifications

ADDRESS = "https://gov-site.example.com"
KEY = b"a synthetic key for signing hooks"
SECRET = "whsec_" + base64.b64encode(KEY).decode()


def read_settings(**variables):
    with patch.dict(os.environ, {f"GOVSITE_{name}": value for name, value in variables.items()}):
        read = runpy.run_path(notifications.__file__)
    return {name: value for name, value in read.items() if name.startswith("GOVSITE_")}


class Office:
    def __init__(self, site, settings):
        self.site, self.settings = site, settings

    def configure(self, **variables):
        """A gateway that is serving already sends nothing by itself."""
        self.settings.GOVSITE_PUBLIC_URL = ADDRESS
        for name, value in read_settings(WEBHOOK_SECRET=SECRET, **variables).items():
            setattr(self.settings, name, value)
        scanner.begin()

    def person(self, name, *groups, admin=False):
        user = self.site.user(name, *groups, admin=admin)
        user.email = f"{name}@example.com"
        user.save(update_fields=["email"])
        return user

    def look(self):
        scanner.sound_alarms(channels())
        while scanner.follow_log(channels()):
            pass

    def deliver(self):
        self.look()
        for channel in channels():
            for recipient in outbox.due(at_once=True).get(channel.name, ()):
                send_next(channel, recipient)

    def let_pass(self, **time):
        """For requests and the outbox."""
        for model, columns in (
            (Approval, ["created_at", "expires_at"]),
            (Lookout, ["reminded_to"]),
            (Notification, ["created_at", "due_at", "tried_at"]),
        ):
            model.objects.update(**{column: F(column) - timedelta(**time) for column in columns})
