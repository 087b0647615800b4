"""Django's `createsuperuser`, with the log told who ran it."""

from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from gateway.identity.account_log import acting_as
from gateway.identity.people import add_first_group
from gateway.management.base import GovsiteCommand


class Command(createsuperuser.Command):
    def execute(self, *args: Any, **options: Any) -> Any:
        with acting_as(lambda: GovsiteCommand().actor):
            output = super().execute(*args, **options)
        add_first_group()
        return output
