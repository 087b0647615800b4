from argparse import ArgumentTypeError
from datetime import datetime, timedelta
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from gateway.audit.log import read_head
from gateway.identity.keys import AGENT_KEY_PREFIX, OVERLAP, create_key, key_digest, last_uses, revoke_key, rotate_key
from gateway.identity.people import find_person
from gateway.identity.principals import key_state
from gateway.identity.tokens import ACCESS_PREFIX, REFRESH_PREFIX, key_named_by
from gateway.management.base import Failure, GovsiteCommand, Row, cell, duration, text
from gateway.models import Key
from gateway.policy.compiled import Policy
from gateway.policy.written.durations import parse_duration
from gateway.registry.in_force import current_policy, version_at


class Command(GovsiteCommand):
    help = "The keys with which agents call the gateway."

    def add_arguments(self, parser: CommandParser) -> None:
        create = self.subcommand(parser, "create", self.create, "Make a key, and print only the key on stdout.")
        create.add_argument("agent", type=text, metavar="AGENT")
        create.add_argument("--person", type=text, metavar="NAME", help="it calls in this user's name")
        create.add_argument("--label", type=text, default="", help="where it is used, such as a laptop's name")
        create.add_argument("--expires", type=duration, metavar="DURATION", help="such as 12h or 90d; default never")
        create.add_argument("--launcher", action="store_true", help="it starts runs over HTTP, and calls no tool")
        self.subcommand(parser, "list", self.show, "List keys. Their secrets are not stored.", listing=True)
        rotate = self.subcommand(parser, "rotate", self.rotate, "Replace a key, and print only the new one on stdout.")
        rotate.add_argument("key_id", type=text, metavar="ID", help="its id from `keys list`, or the key itself")
        overlap = f"how long the old key still works, or 0; default {OVERLAP}"
        rotate.add_argument("--overlap", type=_overlap, default=OVERLAP, metavar="DURATION", help=overlap)
        rotate.add_argument("--expires", type=duration, metavar="DURATION", help="default: the old key's lifetime")
        revoke = self.subcommand(parser, "revoke", self.revoke, "Revoke a key, from its next call on.")
        revoke.add_argument("key_id", type=text, metavar="ID", help="its id from `keys list`, or the key itself")

    def create(
        self, *, agent: str, label: str, expires: timedelta | None, launcher: bool, person: str | None, **_: Any
    ) -> None:
        user = None if person is None else find_person(person)
        expires_at = timezone.now() + expires if expires else None
        key, secret = create_key(
            agent, actor=self.actor, person=user, label=label, launcher=launcher, expires_at=expires_at
        )
        whose = f" in the name of {user.username}" if user else ""
        self.note(f"Created {key.id} for {agent}{whose}. The key is shown only once.")
        if not key.agent.active:
            self.note(f"{agent} is switched off, so the key can call nothing until it is switched on.")
        self.say(secret)

    def show(self, *, as_json: bool, **_: Any) -> None:
        policy, used = current_policy(), last_uses()
        stored = {key.id: key for key in Key.objects.select_related("agent", "consent__user").order_by("created_at")}
        # A key whose row was deleted from outside still works, so it must still be listed.
        rows = [
            _row(policy, key_id, stored.get(key_id), used.get(key_id)) for key_id in {**stored, **policy.snapshot.keys}
        ]
        columns = ["id", "agent", "person", "state", "launcher", "created_at", "expires_at", "last_used_at", "label"]
        empty = "There are no keys. Make one with `govsite keys create AGENT`."
        self.listing(rows, columns, as_json=as_json, empty=empty)

    def rotate(self, *, key_id: str, overlap: timedelta, expires: timedelta | None, **_: Any) -> None:
        key, secret = rotate_key(_id_of(key_id), actor=self.actor, overlap=overlap, lifetime=expires)
        until = cell(Key.objects.get(id=key.replaces).expires_at)
        self.note(f"Created {key.id} for {key.agent}. The key is shown only once. {key.replaces} works until {until}.")
        self.say(secret)

    def revoke(self, *, key_id: str, **_: Any) -> None:
        key_id = _id_of(key_id)
        revoke_key(key_id, actor=self.actor)
        self.say(f"{key_id} is revoked.")


def _row(policy: Policy, key_id: str, stored: Key | None, last_used_at: datetime | None) -> Row:
    row: dict[str, Any] = {"id": key_id, "agent": "", "person": "", "label": "", "created_at": None}
    if stored:
        row.update(agent=stored.agent.name, label=stored.label, created_at=stored.created_at)
        row.update(expires_at=stored.expires_at, launcher=stored.launcher, replaces=stored.replaces)
        row.update(person=stored.person)
    if spec := policy.snapshot.keys.get(key_id):
        row.update(spec.model_dump(include={"agent", "person", "expires_at", "launcher", "replaces"}))
    return row | {"state": key_state(policy, key_id, timezone.now()), "last_used_at": last_used_at}


def _id_of(given: str) -> str:
    """A secret is never passed on, since a refusal would repeat it."""
    keys = version_at(read_head()).keys
    if given.startswith((ACCESS_PREFIX, REFRESH_PREFIX)):
        key_id = key_named_by(given)
    elif given.startswith(AGENT_KEY_PREFIX):
        key_id = {key.digest: key_id for key_id, key in keys.items()}.get(key_digest(given), "")
    else:
        return given
    if key_id not in keys:
        raise Failure("That key is unknown or already revoked. `govsite keys list` shows the ids.")
    return key_id


def _overlap(argument: str) -> timedelta:
    try:
        return timedelta(seconds=parse_duration(argument))
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
