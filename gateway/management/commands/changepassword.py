"""Django's `changepassword`, with the log told who ran it."""

from typing import Any

from django.contrib.auth.management.commands import changepassword

from gateway.identity.account_log import acting_as
from gateway.management.base import GovsiteCommand


class Command(changepassword.Command):
    def execute(self, *args: Any, **options: Any) -> Any:
        with acting_as(lambda: GovsiteCommand().actor):
            return super().execute(*args, **options)
