import sys
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandParser

from gateway.identity import people
from gateway.management.base import GovsiteCommand, text
from gateway.management.passwords import piped_password, typed_password
from gateway.policy.controls.approvers import approver_groups
from gateway.policy.written.specs import REQUESTER
from gateway.registry.in_force import current_policy


class Command(GovsiteCommand):
    help = "The people who log in to approve requests, to audit or to edit the registry."

    def add_arguments(self, parser: CommandParser) -> None:
        add = self.subcommand(parser, "add", self.add, "Add a person.")
        add.add_argument("name", type=text, metavar="NAME")
        add.add_argument(
            "--group",
            type=text,
            action="append",
            default=[],
            dest="groups",
            metavar="GROUP",
            help="a group to join, such as approvers; may be repeated",
        )
        add.add_argument("--admin", action="store_true", help="may edit the registry, which does not make an approver")
        add.add_argument("--auditor", action="store_true", help="may read every request and the whole log")
        add.add_argument("--email", type=text, default="", metavar="ADDRESS", help="where their notifications go")
        add.add_argument("--password-stdin", action="store_true", help="read the password from stdin's first line")
        for word, run, does in (
            ("switch-off", self.switch_off, "Switch a person off, and end all that is in their name."),
            ("switch-on", self.switch_on, "Let a person log in again, with their groups."),
        ):
            self.subcommand(parser, word, run, does).add_argument("name", type=text, metavar="NAME")
        self.subcommand(parser, "list", self.show, "List people and their groups.", listing=True)

    def add(
        self,
        *,
        name: str,
        groups: list[str],
        admin: bool,
        email: str,
        password_stdin: bool,
        auditor: bool = False,
        **_: Any,
    ) -> None:
        people.check_new_name(name)
        people.check_email(email)
        generated = not password_stdin and not sys.stdin.isatty()
        password = people.new_password() if generated else piped_password() if password_stdin else typed_password()
        user = people.add_person(
            name, password, actor=self.actor, groups=groups, admin=admin, auditor=auditor, email=email
        )
        self.note(f"Added {user.username}." + (" This password is shown only once:" if generated else ""))
        if generated:
            self.say(password)
        policy = current_policy()
        approving = approver_groups(policy.snapshot)
        if REQUESTER in approving:
            approving = approving.union(*(agent.used_by for agent in policy.snapshot.agents.values())) - {REQUESTER}
        if approving and not auditor and not approving.intersection(groups):
            self.note(f"{user.username} can approve nothing. The groups that can: {', '.join(sorted(approving))}.")

    def switch_off(self, *, name: str, **_: Any) -> None:
        user = people.switch_person(name, on=False, actor=self.actor)
        self.note(
            f"{user.username} is switched off. Their keys, apps, allowances, connections and requests have ended."
        )

    def switch_on(self, *, name: str, **_: Any) -> None:
        user = people.switch_person(name, on=True, actor=self.actor)
        self.note(f"{user.username} is switched on. What ended when they were switched off stays ended.")

    def show(self, *, as_json: bool, **_: Any) -> None:
        # Membership is read from the policy in force: a row edited from outside grants nothing.
        groups = current_policy().snapshot.groups
        auditors = set(people.auditors().values_list("pk", flat=True))
        rows = [
            {
                "id": user.username,
                "groups": [group for group, members in groups.items() if user.username in members],
                "admin": user.is_staff,
                "active": user.is_active,
                "email": user.email,
                "last_login": user.last_login,
                "auditor": user.pk in auditors,
            }
            for user in User.objects.order_by("username")
        ]
        columns = ["id", "groups", "admin", "active", "last_login", "email", "auditor"]
        empty = "There are no users. Add one with `govsite users add NAME --group approvers`."
        self.listing(rows, columns, as_json=as_json, empty=empty)
