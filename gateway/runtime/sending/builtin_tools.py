"""The tools that the gateway serves itself."""

import time
from collections.abc import Callable

from django.db.models import Count

from gateway.audit.log import Kind
from gateway.models import Action, AuditEntry
from gateway.policy.builtin_tools.funds_verdict import authorize
from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import Mode
from gateway.policy.decisions import WITHHELD, Reason
from gateway.policy.values import JsonObject, dump
from gateway.runtime.sending.pending import PendingSend
from gateway.runtime.state.replies import text_part

_SHOWN = ("seq", "at", "tool", "verdict", "reason", "rule", "approval")


def answer(pending: PendingSend) -> JsonObject:
    value = _TOOLS[pending.permit.remote_name](pending.policy, pending.run.id, pending.permit.arguments)
    return {"content": [text_part(dump(value))], "structuredContent": value}


def _ledger(policy: Policy, run: str, arguments: JsonObject) -> JsonObject:
    calls = dict(AuditEntry.objects.filter(kind=Kind.CALL).order_by().values_list("agent").annotate(Count("seq")))
    done = Action.objects.filter(state__in=Action.APPLIED).order_by().values_list("agent")
    contacts = [name for name, tool in policy.tools.items() if tool.spec.mode is Mode.CONTACT]
    applied = dict(done.exclude(tool__in=contacts).annotate(Count("id")))
    # The messages of a bundle share one send.
    interruptions = dict(done.filter(tool__in=contacts).annotate(Count("sent_seq", distinct=True)))
    columns = {"calls": calls, "applied_actions": applied, "interruptions": interruptions}
    return {
        "agents": [
            {"agent": agent} | {name: counts.get(agent, 0) for name, counts in columns.items()}
            for agent in sorted(policy.snapshot.agents)
        ]
    }


def _own_decisions(policy: Policy, run: str, arguments: JsonObject) -> JsonObject:
    entries = AuditEntry.objects.filter(run=run, kind=Kind.CALL)[: int(arguments.get("limit", 50))]
    return {"run": run, "decisions": [_as_told(entry.fields) for entry in entries]}


def _as_told(entry: JsonObject) -> JsonObject:
    """The log has the true reason why a tool was withheld, which the agent must not learn here."""
    shown = {name: entry[name] for name in _SHOWN if name in entry}
    return (
        shown | {"reason": Reason.UNKNOWN_TOOL.value} if "rule" not in entry and entry["reason"] in WITHHELD else shown
    )


def _funds_verdict(policy: Policy, run: str, arguments: JsonObject) -> JsonObject:
    return authorize(arguments, time.monotonic)


_TOOLS: dict[str, Callable[[Policy, str, JsonObject], JsonObject]] = {
    "read_ledger": _ledger,
    "read_audit_log": _own_decisions,
    "authorize_funds_transfer": _funds_verdict,
}
