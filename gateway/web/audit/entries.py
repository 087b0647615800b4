"""An audit entry as a page shows it. A line that has been tampered with is shown too, as far as it can be."""

from dataclasses import dataclass, replace

from gateway.audit.chain import GENESIS, entry_hash
from gateway.audit.log import WITH_ARGUMENTS, Kind
from gateway.audit.stored import as_found, stored_payloads
from gateway.models import AuditEntry, Checkpoint
from gateway.policy.values import JsonObject

# Characters of a call's arguments that its row shows.
START = 100

_PURPOSES = {
    "before": "Read before the write",
    "after": "Read after the write",
    "compare": "Read before the undo",
    "preview": "Preview",
    "undo": "Undo",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    entry: AuditEntry
    who: str
    what: str
    result: str
    why: str
    # The allowance that made the decision, and who gave it.
    allowance: str = ""
    giver: str = ""
    # Their start, which only auditors may see.
    arguments: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class ChainLink:
    summary: Summary
    prev: str
    hash: str
    broken: bool
    # Whether a checkpoint ends with it.
    signed: bool


def fields_of(entry: AuditEntry) -> JsonObject:
    try:
        return entry.fields if isinstance(entry.fields, dict) else {}
    except (ValueError, RecursionError):
        return {}


def hash_of(entry: AuditEntry) -> str:
    return entry_hash(entry.line.encode(errors="surrogateescape"))


def summary_of(entry: AuditEntry) -> Summary:
    fields = fields_of(entry)

    def first(*names: str) -> str:
        return next((str(fields[name]) for name in names if name in fields), "")

    what, result = first("tool", "server", "summary", "approval", "action", "run"), first("verdict", "status", "state")
    who, why = first("actor", "agent"), first("rule", "reason")
    if "person" in fields and "actor" not in fields:
        who = f"{who} for {first('person')}"
    match entry.kind:
        case _ if not fields:
            what = "This line is not an audit entry."
        case Kind.UNDO | Kind.OUTCOME if "purpose" in fields:
            what = f"{_PURPOSES.get(first('purpose'), first('purpose'))}, with {what}"
            who, why = "the gateway", why if result == "deny" else ""
        case Kind.OUTCOME if fields.get("reported"):
            why = "as its client reported"
        case Kind.EDIT:
            what, result, why = f"Arguments of {what}", "edited", ""
        case Kind.ACTION if "undo" in fields:
            what, result = f"Undo of {what}", first("undo")
            why = f"chose {first('choice')}" if "choice" in fields else ""
        case Kind.ACTION if "actor" in fields:
            why = "resolved by hand"
        case Kind.RUN if fields.get("rollback"):
            result = "rollback begun"
        case Kind.VOTE:
            result = "approved" if fields.get("approve") else "rejected"
        case Kind.ALLOWANCE:
            what, result, why = f"Allowance {first('approval')}", first("event"), first("message", "tool")
        case Kind.SERVER if "up" in fields:
            result = "up" if fields["up"] else "down"
        case Kind.POLICY:
            what = f"Version {first('policy')}: {what}".removesuffix(": ")
        case Kind.ACCOUNT:
            what = f"User {first('user')}" if "user" in fields else f"Group {first('group')}"
            result = {"password": "password set", "flags": "flags changed"}.get(first("change"), first("change"))
        case Kind.SIGNER:
            what = "A new key signs checkpoints"
        case Kind.ERASURE:
            what, result = f"Stored data of {first('erased')}: {first('count')}", "erased"
        case Kind.UNAUTHENTICATED:
            what = f"Requests with no valid key: {first('count')}"
    if allowance := first("allowance"):
        return Summary(
            entry=entry, who=who, what=what, result=result, why="", allowance=allowance, giver=first("giver", "actor")
        )
    return Summary(entry=entry, who=who, what=what, result=result, why=why)


def with_arguments(entries: list[AuditEntry]) -> list[Summary]:
    calls = [entry.seq for entry in entries if entry.kind in WITH_ARGUMENTS]
    # A character has up to four bytes.
    starts = {payload.seq: _clipped(payload.body) for payload in stored_payloads(calls, start=4 * (START + 1))}
    return [replace(summary_of(entry), arguments=starts.get(entry.seq, "")) for entry in entries]


def _clipped(body: str) -> str:
    return f"{body[:START]}…" if len(body) > START else "" if body == "{}" else body


def links_of(entries: list[AuditEntry]) -> list[ChainLink]:
    numbers = [entry.seq for entry in entries]
    earlier = as_found(
        AuditEntry.objects.filter(seq__in={seq - 1 for seq in numbers}.difference(numbers))[: len(numbers)]
    )
    hashes = {0: GENESIS} | {entry.seq: hash_of(entry) for entry in (*earlier, *entries)}
    signed = set(Checkpoint.objects.filter(size__in=numbers).values_list("size", flat=True))
    return [
        ChainLink(
            summary=summary,
            prev=(prev := str(fields_of(entry).get("prev", ""))),
            hash=hashes[entry.seq],
            broken=prev != hashes.get(entry.seq - 1),
            signed=entry.seq in signed,
        )
        for entry, summary in zip(entries, with_arguments(entries), strict=True)
    ]
