"""A request, against the entries of its votes and its states."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from gateway.audit.chain import Entry
from gateway.audit.log import Kind
from gateway.models import Action, Approval, AuditEntry, Vote
from gateway.web.against_log import actions
from gateway.web.against_log.comparing import Comparison, Difference, Evidence, last, of_kind, only_kinds

Row = TypeVar("Row", Action, Vote)


def differences(ids: Collection[str], *, results: bool = False) -> Iterator[Difference]:
    rows = list(Approval.objects.filter(id__in=ids))
    steps = actions.read(Action.objects.filter(approval__in=ids), results=results)
    steps_of, votes_of = _by_request(steps), _by_request(Vote.objects.filter(approval__in=ids))
    about = AuditEntry.objects.filter(approval__in=ids)
    evidence = Evidence(only_kinds(about, Kind.VOTE, Kind.APPROVAL))
    entries_of, named = evidence.by("approval"), defaultdict(set)
    for approval_id, action_id in about.order_by().values_list("approval", "action").distinct():
        named[approval_id].add(action_id)
    for approval in rows:
        compared, entries = Comparison(f"Request {approval.id}", evidence), entries_of[approval.id]
        moves = of_kind(Kind.APPROVAL, entries)
        _steps(compared, approval, steps_of[approval.id], named[approval.id] - {""}, moves)
        _decision(compared, approval, last(moves))
        _votes(compared, votes_of[approval.id], of_kind(Kind.VOTE, entries))
        yield from compared.differences
    yield from actions.differences(steps, results=results)


def _by_request(rows: Iterable[Row]) -> defaultdict[str | None, list[Row]]:
    """Prefetching would take longer than all the rest."""
    groups: defaultdict[str | None, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.approval_id].append(row)
    return groups


def _steps(compared: Comparison, approval: Approval, steps: list[Action], named: set[str], moves: list[Entry]) -> None:
    """Each step is compared with its own call, so the request need only agree with its steps."""
    planned = moves[0].get("actions") if moves else None
    if {step.id for step in steps} != (set(map(str, planned)) if isinstance(planned, list) else named):
        compared.differs("steps", moves[0] if planned else None)
    if any((step.agent, step.run_id) != (approval.agent, approval.run_id) for step in steps):
        compared.differs("agent or run")


def _decision(compared: Comparison, approval: Approval, move: Entry) -> None:
    compared.field("state", approval.state, move, absent=Approval.State.WAITING)
    compared.field("allowance", approval.allowance, move)
    if approval.state == move.get("state") != Approval.State.WAITING:
        compared.field("decider", approval.decided_by, move, "actor")
        compared.field("time of its decision", approval.decided_at, move, "at")


def _votes(compared: Comparison, votes: list[Vote], logged: list[Entry]) -> None:
    unmatched = {entry["seq"]: entry for entry in logged}
    for vote in votes:
        what = f"vote of {vote.username}"
        if (entry := unmatched.pop(vote.seq, None)) is None:
            compared.differs(what)
            continue
        if (vote.username, vote.approve) != (entry.get("actor"), entry.get("approve")):
            compared.differs(what, entry, _in_words(entry))
        if vote.digest != entry.get("ballot", ""):
            compared.differs(f"subject of the {what}", entry)
        compared.field(f"time of the {what}", vote.at, entry, "at")
        compared.payload(f"note of {vote.username}", {"note": vote.note}, entry, blank=not vote.note)
    for entry in unmatched.values():
        compared.differs("votes", entry, _in_words(entry))


def _in_words(vote: Entry) -> str:
    return f"{vote.get('actor')} {'approved' if vote.get('approve') else 'rejected'}"
