"""A run's entries in the log. Each query reads a bounded stretch of one index, however long the run is."""

from dataclasses import dataclass

from django.db.models.functions import Left

from gateway.audit.log import Kind
from gateway.audit.stored import as_found
from gateway.models import AuditEntry, Payload, Run
from gateway.policy.controls.credentials import Mode
from gateway.policy.decisions import Reason
from gateway.web.audit.entries import Summary, fields_of, summary_of
from gateway.web.roles import Viewer

PAGE_SIZE = 50
MOST_READS = 8
MOST_SEARCHED = 500
GLANCE = 160

_VERBS = {
    Kind.CALL: "Called",
    Kind.OUTCOME: "Outcome of",
    Kind.RELEASE: "Decided again:",
    Kind.ACTION: "Action",
    Kind.HOLD: "Held call of",
    Kind.VOTE: "Vote on",
    Kind.APPROVAL: "Request",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Moment:
    summary: Summary
    verb: str
    actor: str
    # Those that the run gained here.
    labels: list[str]
    arguments: str


@dataclass(frozen=True, slots=True)
class Stretch:
    """Newest first. `older` is the entry that the next stretch comes before, if there is more."""

    moments: list[Moment]
    older: int | None


def stretch_of(viewer: Viewer, run: Run, before: int | None) -> Stretch:
    entries = AuditEntry.objects.filter(run=run.id)
    rows = as_found((entries.filter(seq__lt=before) if before else entries)[: PAGE_SIZE + 1])
    older = rows[PAGE_SIZE - 1].seq if len(rows) > PAGE_SIZE else None
    # The outcome of one of the gateway's own reads says all that its decision does, and a decision names its allowance.
    told = [row for row in rows[:PAGE_SIZE] if not (_begins_own_read(row) or _counts_a_use(row))]
    return Stretch(_moments(readable_by(viewer, told)), older)


def reads_before(viewer: Viewer, run: Run, seq: int) -> Stretch:
    """The run's latest reads before entry `seq`."""
    tools = {name for name, spec in viewer.policy.snapshot.tools.items() if spec.mode is Mode.READ}
    rows = as_found(AuditEntry.objects.filter(run=run.id, seq__lt=seq)[:MOST_SEARCHED])
    allowed = [row for row in rows if row.kind in (Kind.CALL, Kind.RELEASE) and row.verdict == "allow"]
    # A tool that has left the registry was a read if it made no action.
    reads = [row for row in allowed if row.tool in tools or fields_of(row).get("reason") == Reason.READ]
    reads = [row for row in readable_by(viewer, reads) if fields_of(row).get("reason") != Reason.COLLECTED]
    more = len(reads) > MOST_READS or len(rows) == MOST_SEARCHED
    return Stretch(_moments(reads[:MOST_READS]), seq if more else None)


def _begins_own_read(row: AuditEntry) -> bool:
    return row.kind == Kind.UNDO and row.verdict == "allow" and fields_of(row).get("purpose") != "undo"


def _counts_a_use(row: AuditEntry) -> bool:
    return row.kind == Kind.ALLOWANCE and bool(row.action)


def readable_by(viewer: Viewer, rows: list[AuditEntry]) -> list[AuditEntry]:
    """Without the entries of other groups' requests and actions."""
    if viewer.auditor:
        return rows
    approvals = viewer.approvals().filter(id__in={row.approval for row in rows}).values_list("id", flat=True)
    actions = viewer.actions().filter(id__in={row.action for row in rows}).values_list("id", flat=True)
    theirs = {*approvals, *actions}
    if allowances := {row.approval for row in rows if row.kind == Kind.ALLOWANCE}:
        theirs.update(viewer.allowances().filter(id__in=allowances).values_list("id", flat=True))
    return [row for row in rows if not (row.approval or row.action) or {row.approval, row.action} & theirs]


def _moments(rows: list[AuditEntry]) -> list[Moment]:
    # A denied call's arguments never reached an approver, so they stay on the auditor's pages.
    calls = [row.seq for row in rows if row.kind in (Kind.CALL, Kind.RELEASE, Kind.EDIT) and row.verdict != "deny"]
    starts = dict(Payload.objects.filter(seq__in=calls, sealed=False).values_list("seq", Left("body", GLANCE + 1)))
    return [_moment(row, starts.get(row.seq, "")) for row in rows]


def _moment(row: AuditEntry, start: str) -> Moment:
    fields = fields_of(row)
    labels, described = fields.get("labels"), "purpose" in fields or "undo" in fields
    return Moment(
        summary=summary_of(row),
        verb="" if described else next((verb for kind, verb in _VERBS.items() if kind == row.kind), ""),
        actor=str(fields.get("actor", "")),
        labels=labels if isinstance(labels, list) else [],
        arguments=f"{start[:GLANCE]}…" if len(start) > GLANCE else start,
    )
