from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandParser

from gateway.identity.people import find_person
from gateway.identity.provider_accounts import account_of, hand_over
from gateway.identity.second_factors import remove_totp, totp_of
from gateway.management.base import Failure, GovsiteCommand, text


class Command(GovsiteCommand):
    help = "How people log in: authenticator apps, and accounts of the sign-on provider."

    def add_arguments(self, parser: CommandParser) -> None:
        self.subcommand(parser, "list", self.show, "List how each person logs in.", listing=True)
        reset = self.subcommand(parser, "reset", self.reset, "Remove a lost authenticator app and its recovery codes.")
        reset.add_argument("name", type=text, metavar="NAME")
        link = self.subcommand(parser, "link", self.link, "Hand an account over to the sign-on provider.")
        link.add_argument("name", type=text, metavar="NAME")
        link.add_argument("subject", type=text, metavar="SUBJECT", help="the provider's id for the person: `sub`")

    def show(self, *, as_json: bool, **_: Any) -> None:
        rows = [
            {
                "id": user.username,
                "login": "sso" if (account := account_of(user)) else "password+totp" if totp_of(user) else "password",
                "issuer": account and account.provider,
                "subject": account and account.uid,
                "last_login": user.last_login,
            }
            for user in User.objects.order_by("username")
        ]
        empty = "There are no users. Add one with `govsite users add NAME --group approvers`."
        self.listing(rows, ["id", "login", "subject", "last_login"], as_json=as_json, empty=empty)

    def reset(self, *, name: str, **_: Any) -> None:
        if not remove_totp(user := find_person(name), actor=self.actor):
            raise Failure(f"{user.username} has no authenticator app, so nothing was changed.")
        self.say(f"{user.username} is logged out everywhere, and can log in with the password alone to enrol again.")

    def link(self, *, name: str, subject: str, **_: Any) -> None:
        hand_over(user := find_person(name), subject, actor=self.actor)
        self.say(f"{user.username} now logs in only with single sign-on.")
