"""An action, against the entries of its call, its edits, its outcome and its undo."""

from collections.abc import Iterator

from gateway.audit.chain import Entry
from gateway.audit.log import Kind
from gateway.models import Action, AuditEntry
from gateway.models.approvals import Actions
from gateway.runtime.jobs.erasure import ERASED
from gateway.runtime.state.actions import STATE_AFTER
from gateway.web.against_log.comparing import Comparison, Difference, Evidence, last, of_kind, only_kinds

State, Undo = Action.State, Action.Undo

_COMPARED = (
    *("seq", "approval", "run", "agent", "tool", "created_at", "state", "undo_state", "outcome_seq"),
    *("detail", "arguments", "proposed_arguments", "edited_by"),
)
# No action reaches one of these without an entry that says so.
_ALWAYS_LOGGED = (State.DONE, State.FAILED, State.UNKNOWN, State.REFUSED)


def read(actions: Actions, *, results: bool = False) -> list[Action]:
    """Without `results` it is for a list, which compares only as much of the arguments as it reads."""
    rows = actions.select_related("run").only(*_COMPARED, "result", "run__person")
    return list(rows if results else rows.listed())


def differences(rows: list[Action], *, results: bool = False) -> Iterator[Difference]:
    """`rows` come from `read`."""
    about = AuditEntry.objects.filter(action__in=[action.id for action in rows])
    calls = AuditEntry.objects.filter(seq__in=[action.seq for action in rows])
    evidence = Evidence(calls, only_kinds(about, Kind.EDIT, Kind.RELEASE, Kind.OUTCOME, Kind.ACTION))
    entries_of = evidence.by("action")
    for action in rows:
        compared, entries = Comparison(f"Action {action.id}", evidence), entries_of[action.id]
        if not entries or (call := entries[0])["seq"] != action.seq:
            compared.differs("call")
        else:
            for name, stored in (("agent", action.agent), ("tool", action.tool), ("run", action.run_id)):
                compared.field(name, stored, call)
            compared.field("time", action.created_at, call, "at")
            compared.person(action.run.person, call)
            _arguments(compared, action, call, last(of_kind(Kind.EDIT, entries)))
            _states(compared, action, entries)
            if results:
                _result(compared, action, entries)
        yield from compared.differences


def _arguments(compared: Comparison, action: Action, call: Entry, edit: Entry) -> None:
    erased = action.detail == ERASED and action.outline == {} and not action.edited_by

    def compare(what: str, column: str, entry: Entry) -> None:
        if start := action.cut_short(column):
            compared.start(what, start, entry)
        else:
            compared.payload(what, getattr(action, column), entry, blank=erased)

    compare("arguments", "arguments", edit or call)
    if not erased:
        compared.field("editor", action.edited_by, edit, "actor")
    if edit and not erased:
        compare("first arguments", "proposed_arguments", call)


def _states(compared: Comparison, action: Action, entries: list[Entry]) -> None:
    moved = last(of_kind(Kind.ACTION, entries))
    # An outcome that comes after a person's finding may or may not overrule it.
    told = [moved, *(each for each in _outcomes(entries) if each["seq"] > moved.get("seq", 0))]
    states = {str(each.get("state") or STATE_AFTER.get(str(each.get("status")))): each for each in told if each}
    ends = {state: entry for state, entry in states.items() if state in (*_ALWAYS_LOGGED, State.CANCELLED)}
    sent = last([each for each in of_kind(Kind.RELEASE, entries) if each.get("verdict") == "allow"])
    if ends and action.state not in ends:
        state, entry = ends.popitem()
        compared.differs("state", entry, state)
    elif not ends and action.state in _ALWAYS_LOGGED:
        compared.differs("state")
    elif not ends and sent and action.state not in (State.SENDING, State.UNREPORTED):
        compared.differs("state", sent, "sent")
    undo = last([each for each in of_kind(Kind.ACTION, entries) if "undo" in each])
    compared.field("undo", Undo.QUEUED if action.undo_state == Undo.SENDING else action.undo_state, undo)


def _result(compared: Comparison, action: Action, entries: list[Entry]) -> None:
    outcome = next((each for each in _outcomes(entries) if each["seq"] == action.outcome_seq), None)
    if outcome and outcome.get("status") in ("done", "failed"):
        compared.payload("result", action.result, outcome, blank=action.result is None)
    elif action.result is not None:
        compared.differs("result", outcome)


def _outcomes(entries: list[Entry]) -> list[Entry]:
    return [each for each in of_kind(Kind.OUTCOME, entries) if "purpose" not in each]
