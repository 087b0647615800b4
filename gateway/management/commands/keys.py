from datetime import timedelta
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from gateway.management.base import Failure, GovsiteCommand, Row, duration, text
from gateway.models import Key
from gateway.policy.compiled import Policy
from gateway.runtime.keys import AGENT_KEY_PREFIX, create_key, key_digest, revoke_key
from gateway.runtime.policies import current_policy


class Command(GovsiteCommand):
    help = "The keys with which agents call the gateway."

    def add_arguments(self, parser: CommandParser) -> None:
        create = self.subcommand(parser, "create", self.create, "Make a key, and print only the key on stdout.")
        create.add_argument("agent", type=text, metavar="AGENT")
        create.add_argument("--label", type=text, default="", help="where it is used, such as a laptop's name")
        create.add_argument("--expires", type=duration, metavar="DURATION", help="such as 12h or 90d; default never")
        create.add_argument("--launcher", action="store_true", help="it starts runs over HTTP, and calls no tool")
        self.subcommand(parser, "list", self.show, "List keys. Their secrets are not stored.", listing=True)
        revoke = self.subcommand(parser, "revoke", self.revoke, "Revoke a key, from its next call on.")
        revoke.add_argument("key_id", type=text, metavar="ID", help="its id from `keys list`, or the key itself")

    def create(self, *, agent: str, label: str, expires: timedelta | None, launcher: bool, **_: Any) -> None:
        expires_at = timezone.now() + expires if expires else None
        key, secret = create_key(agent, actor=self.actor, label=label, launcher=launcher, expires_at=expires_at)
        self.note(f"Created {key.id} for {agent}. The key is shown only once.")
        if agent not in current_policy().agents:
            self.note(f"{agent} is switched off, so the key can call nothing until it is switched on.")
        self.say(secret)

    def show(self, *, as_json: bool, **_: Any) -> None:
        policy = current_policy()
        stored = {key.id: key for key in Key.objects.select_related("agent").order_by("created_at")}
        # A key whose row was deleted from outside still works, so it must still be listed.
        rows = [_row(policy, key_id, stored.get(key_id)) for key_id in {**stored, **policy.snapshot.keys}]
        columns = ["id", "agent", "state", "launcher", "created_at", "expires_at", "label"]
        empty = "There are no keys. Make one with `govsite keys create AGENT`."
        self.listing(rows, columns, as_json=as_json, empty=empty)

    def revoke(self, *, key_id: str, **_: Any) -> None:
        if key_id.startswith(AGENT_KEY_PREFIX):
            key_id = _id_of(key_id)
        revoke_key(key_id, actor=self.actor)
        self.say(f"{key_id} is revoked.")


def _row(policy: Policy, key_id: str, stored: Key | None) -> Row:
    row: dict[str, Any] = {"id": key_id, "agent": "", "state": "revoked", "label": "", "created_at": None}
    if stored:
        row.update(agent=stored.agent.name, label=stored.label, created_at=stored.created_at)
        row.update(expires_at=stored.expires_at, launcher=stored.launcher)
    if spec := policy.snapshot.keys.get(key_id):
        expired = spec.expires_at is not None and spec.expires_at <= timezone.now()
        row.update(agent=spec.agent, expires_at=spec.expires_at, launcher=spec.launcher)
        row.update(state="expired" if expired else "active")
    return row


def _id_of(secret: str) -> str:
    if key_id := current_policy().keys.get(key_digest(secret)):
        return key_id
    raise Failure("That key is unknown or already revoked. `govsite keys list` shows the ids.")
