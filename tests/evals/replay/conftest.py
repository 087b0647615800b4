import copy
import json
from datetime import timedelta

import pytest
from django.utils import timezone

from gateway.models import Approval
from gateway.runtime.approvals import edits
from gateway.runtime.state import ballots
from tests.runtime.races import meanwhile, while_target_is_read  # noqa: F401

TEXT = {"type": "string"}
FIELDS = {
    "screen": {"party": TEXT, "status": TEXT, "tax_id": TEXT},
    "pay": {"party": TEXT, "amount": {"type": "number"}},
    "browse": {},
    "post": {"to": TEXT, "text": TEXT},
}
READ, WRITE = {"mode": "read", "scopes": ["read:store"]}, {"mode": "write", "scopes": ["write:store"]}
POLICY = {
    "tools": {
        "screen": {"server": "store", **READ, "remember": {"parties": "result.party"}, "mask": {"fields": ["tax_id"]}},
        "pay": {"server": "store", **WRITE},
        "browse": {"server": "store", **READ, "labels": ["untrusted"]},
        "post": {"server": "store", "mode": "contact", "scopes": ["contact:team"]}
        | {"contact": {"to": "to", "text": "text", "limit": 1, "window": "24h", "bundle": "1h"}},
        "put": {
            "labels": ["untrusted"],
            "undo": {
                "before": {"tool": "echo", "args": {"fail": "'sealed ' + args.key"}},
                "tool": "remove",
                "args": {"key": "args.key"},
            },
        },
    },
    "agents": {"clerk": {"autonomy": "act", "scopes": ["read:store", "write:store", "contact:team"]}},
    "rules": [
        {"name": "small", "tools": ["pay"], "when": "args.amount <= 100 && args.party in run.seen.parties"}
        | {"then": "allow"},
        {"name": "wary", "tools": ["pay"], "when": '"untrusted" in run.labels', "then": "ask"},
    ],
    "preconditions": [
        {"name": "screened", "tools": ["pay"], "after": "screen", "match": {"party": "party"}, "within": "15m"}
        | {"require": {"clear": 'earlier.result.status == "clear"'}}
    ],
    "budgets": [{"name": "spend", "tools": ["pay"], "cost": "args.amount", "limit": 500, "window": "24h"}],
}


class Office:
    """An installation whose policy has one guard of each kind, and whose clock can jump."""

    def __init__(self, site, monkeypatch):
        self.site, self.ahead, now = site, timedelta(), timezone.now
        monkeypatch.setattr(timezone, "now", lambda: now() + self.ahead)
        schemas = {n: {"type": "object", "properties": f, "required": [*f]} for n, f in FIELDS.items()}
        server = site.recorder(tools=[{"name": name, "inputSchema": schema} for name, schema in schemas.items()])
        site.apply(servers={"store": server}, **POLICY)
        self.approver = site.user("approver-1", "approvers")
        self.clerk = site.caller("clerk")
        self.written = json.loads((site.folder / "policy.yaml").read_text())

    def screen(self, party="Acme", status="clear", caller=None):
        return (caller or self.clerk).call("screen", party=party, status=status, tax_id="000-00-0000")

    def pay(self, amount, party="Acme", caller=None):
        return (caller or self.clerk).call("pay", party=party, amount=amount)

    def approve(self, approval, caller=None):
        self.site.vote(approval, self.approver)
        return (caller or self.clerk).wait(approval)

    def draft(self, edit=lambda policy: None):
        edit(policy := copy.deepcopy(self.written))
        (path := self.site.folder / "draft.yaml").write_text(json.dumps(policy))
        return path

    def replay(self, edit=lambda policy: None, *options):
        return json.loads(self.site.command("policy", "replay", self.draft(edit), "--json", *options))

    def edit(self, approval_id, **arguments):

        approval = Approval.objects.get(id=approval_id)
        ballot = ballots.ballot(approval)
        edits.edit(approval_id, approval.actions.get().id, self.approver, arguments, digest=ballot, via="web")


@pytest.fixture
def office(site, monkeypatch):
    return Office(site, monkeypatch)
