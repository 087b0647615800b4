"""Which of a request's addresses, accounts and links first appeared in a labelled result. No decision rests on this.

It searches what the log stores of the run: masked results, and nothing that is sealed or erased.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from django.db.models.functions import Left

from gateway.audit.log import Kind
from gateway.audit.stored import as_found
from gateway.models import Action, AuditEntry, Payload, Run
from gateway.policy.compiled import Policy
from gateway.policy.controls.resources import resources_as_tools
from gateway.policy.values import strings
from gateway.web.approvals.destinations import Destination, destinations_in, searchable
from gateway.web.audit.entries import fields_of
from gateway.web.roles import Viewer
from gateway.web.runs.timeline import readable_by

MOST_ENTRIES, MOST_DESTINATIONS = 1000, 50
# In characters: of a request's arguments, of one entry's payload, and of all the payloads.
LONGEST_ARGUMENTS, LONGEST_PAYLOAD, MOST_SEARCHED = 100_000, 500_000, 4_000_000
_BATCH = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class Origin:
    destination: Destination
    labels: Sequence[str]
    # None if it is of a request that the viewer may not read.
    entry: AuditEntry | None


@dataclass(slots=True)
class Origins:
    marks: list[Origin] = field(default_factory=list)
    # Whether some of the arguments or of the run went unsearched.
    partial: bool = False


def origins_of(viewer: Viewer, run: Run, actions: Sequence[Action]) -> list[Origins]:
    """One for each action."""
    found = [Origins() for _ in actions]
    wanted = _wanted(actions, found) if run.labels else []
    if not wanted:
        return found
    texts, whole = _history(run, before=max(action.seq for action in actions))

    @cache
    def first(pattern: str) -> AuditEntry | None:
        search = re.compile(pattern).search
        return next((entry for entry, text in texts if search(text)), None)

    for action, origins, destination in wanted:
        origins.partial |= not whole
        for each in filter(None, (destination, destination.host)):
            entry = first(each.pattern)
            if entry and entry.seq < action.seq and (labels := _labels(viewer.policy, entry)):
                if all(mark.destination.pattern != each.pattern for mark in origins.marks):
                    shown = entry if readable_by(viewer, [entry]) else None
                    origins.marks.append(Origin(destination=each, labels=labels, entry=shown))
                break
    return found


def _wanted(actions: Sequence[Action], found: Sequence[Origins]) -> list[tuple[Action, Origins, Destination]]:
    wanted: list[tuple[Action, Origins, Destination]] = []
    room = LONGEST_ARGUMENTS
    for action, origins in zip(actions, found, strict=True):
        # The short ones first, so that a long text cannot crowd out a recipient.
        text = "\n".join(sorted(strings(action.outline), key=len))
        own = dict.fromkeys(destinations_in(text[:room]))
        if action.edited_by and action.cut_short("proposed_arguments"):
            own = {}
        elif action.edited_by:
            # Otherwise an approver could type in guesses, and learn what is in results that they may not read.
            proposed = set(destinations_in("\n".join(sorted(strings(action.proposed_arguments), key=len))[:room]))
            own = dict.fromkeys(each for each in own if each in proposed)
        kept = list(islice(own, MOST_DESTINATIONS - len(wanted)))
        cut = action.cut_short() or action.cut_short("proposed_arguments")
        origins.partial = bool(cut) or len(text) > room or len(kept) < len(own)
        wanted += [(action, origins, each) for each in kept]
        room = max(0, room - len(text))
    return wanted


def _history(run: Run, *, before: int) -> tuple[list[tuple[AuditEntry, str]], bool]:
    """The run's latest arguments and results, oldest first, and whether that is all of them."""
    rows = as_found(AuditEntry.objects.filter(run=run.id, seq__lt=before)[:MOST_ENTRIES])
    # The agent never sees the gateway's own calls, which are those with a purpose.
    entries = [
        row
        for row in rows
        if row.kind in (Kind.CALL, Kind.OUTCOME) and "digest" in fields_of(row) and "purpose" not in fields_of(row)
    ]
    texts: list[tuple[AuditEntry, str]] = []
    room, whole = MOST_SEARCHED, len(rows) < MOST_ENTRIES
    for index, entry in enumerate(entries):
        if room <= 0:
            return texts[::-1], False
        if index % _BATCH == 0:
            batch = Payload.objects.filter(seq__in=[each.seq for each in entries[index : index + _BATCH]], sealed=False)
            bodies = dict(batch.values_list("seq", Left("body", LONGEST_PAYLOAD)))
        body = bodies.get(entry.seq, "")
        texts.append((entry, searchable(body)))
        room -= len(body)
        whole &= 0 < len(body) < LONGEST_PAYLOAD
    return texts[::-1], whole


def _labels(policy: Policy, entry: AuditEntry) -> Sequence[str]:
    tool = policy.tools.get(entry.tool) or resources_as_tools(policy).tools.get(entry.tool)
    return tool.spec.labels if tool and entry.kind == Kind.OUTCOME else ()
