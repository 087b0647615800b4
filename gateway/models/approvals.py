"""Actions, and people's decisions on them."""

import json
from typing import Any, Self

from django.db import models
from pydantic_core import from_json

from gateway.models.columns import JsonText, StoredStart
from gateway.models.runs import Run
from gateway.policy.values import JsonObject

# A list reads no more than this of an action's arguments.
LISTED_BYTES = 100_000


class Approval(models.Model):
    """A decision on one action, or on all of a run's actions in order."""

    class State(models.TextChoices):
        WAITING = "waiting"
        APPROVED = "approved"
        REJECTED = "rejected"
        EXPIRED = "expired"
        WITHDRAWN = "withdrawn"

    id = models.CharField(primary_key=True, max_length=24)
    run = models.ForeignKey(Run, models.PROTECT, related_name="approvals")
    agent = models.CharField(max_length=64)
    plan = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State.choices, default=State.WAITING)
    # It rises whenever the request is edited or asked again, so that earlier votes lapse.
    round = models.PositiveIntegerField(default=1)
    # Why it was asked again.
    notice = models.TextField(blank=True)
    created_at = models.DateTimeField(db_index=True)
    expires_at = models.DateTimeField()
    decided_at = models.DateTimeField(null=True)
    decided_by = models.CharField(max_length=150, blank=True)
    # The allowance that released it, in place of votes.
    allowance = models.CharField(max_length=24, blank=True)
    note = models.TextField(blank=True)

    class Meta:
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["state", "expires_at"]), models.Index(fields=["agent", "state"])]

    def __str__(self) -> str:
        return self.id


class Actions(models.QuerySet["Action"]):
    def listed(self) -> Self:
        """For a list, with only the start of the arguments. `Action.arguments` still gives them whole if asked."""
        starts = {name: StoredStart(column, length=LISTED_BYTES + 1) for column, name in _STARTS.items()}
        return self.defer("result", *_STARTS).annotate(**starts)


_STARTS = {"arguments": "start", "proposed_arguments": "proposed_start"}


class Action(models.Model):
    """A write, or a call that waits. Its state only moves forward from `sending`, so it is sent at most once."""

    class State(models.TextChoices):
        STAGED = "staged"
        WAITING = "waiting"
        QUEUED = "queued"
        BUNDLED = "bundled"
        SENDING = "sending"
        DONE = "done"
        FAILED = "failed"
        UNKNOWN = "unknown"
        # Its client was let run it, and has not said how that went.
        UNREPORTED = "unreported"
        # Policy denied it at release.
        REFUSED = "refused"
        # Rejected, expired, withdrawn, or behind a step that failed.
        CANCELLED = "cancelled"

    class Undo(models.TextChoices):
        NONE = ""
        QUEUED = "queued"
        SENDING = "sending"
        UNDONE = "undone"
        FAILED = "failed"
        # Someone has changed the target since, or that cannot be ruled out.
        CONFLICT = "conflict"
        UNKNOWN = "unknown"
        # A person chose to leave it applied.
        KEPT = "kept"

    UNSENT = (State.STAGED, State.WAITING, State.QUEUED, State.BUNDLED)
    OPEN = (*UNSENT, State.SENDING, State.UNKNOWN)
    APPLIED = (State.DONE, State.UNREPORTED)
    # That a client's own tool failed is only the client's word, and a command can fail halfway.
    LEFT_APPLIED = models.Q(state__in=APPLIED) | models.Q(state=State.FAILED, hooked=True, outcome_seq__isnull=False)
    UNDO_STOPPED = (Undo.FAILED, Undo.CONFLICT, Undo.UNKNOWN)
    UNDO_OPEN = (Undo.QUEUED, Undo.SENDING, *UNDO_STOPPED)
    # Every write has an inverse, or a reason why it has none.
    FINISHED_READ = LEFT_APPLIED & models.Q(inverse__isnull=True, irreversible="")

    id = models.CharField(primary_key=True, max_length=24)
    run = models.ForeignKey(Run, models.PROTECT, related_name="actions")
    approval = models.ForeignKey(Approval, models.PROTECT, null=True, related_name="actions")
    agent = models.CharField(max_length=64)
    tool = models.CharField(max_length=128)
    # Whether it is a client's own tool, which the gateway never sends.
    hooked = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State.choices, db_index=True)
    # What went wrong or why it did not run, in words that the agent may see.
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField()
    # The audit entries of the call, of the decision to send, and of the outcome.
    seq = models.BigIntegerField(unique=True)
    sent_seq = models.BigIntegerField(null=True)
    outcome_seq = models.BigIntegerField(null=True)
    finished_at = models.DateTimeField(null=True)

    arguments = JsonText()
    # What the agent sent, if an approver has edited it.
    proposed_arguments = JsonText(null=True)
    edited_by = models.CharField(max_length=150, blank=True)
    # The digest of the tool and arguments as the agent sent them, by which a repeat finds this action.
    identity = models.CharField(max_length=64)
    repeat_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="repeats")
    # The server, remote name and pin that it was put to its approvers with.
    binding = JsonText()
    questions = JsonText(default=list)
    approvers = models.CharField(max_length=150)
    quorum = models.PositiveIntegerField()

    # For a message that waits in a bundle: the person's account and name, the bundle, and when it goes out.
    account = models.CharField(max_length=64, blank=True)
    person = models.CharField(max_length=200, blank=True)
    bundle = models.CharField(max_length=24, blank=True)
    due_at = models.DateTimeField(null=True)

    # The process that is working on it now.
    worker = models.CharField(max_length=24, blank=True, db_index=True)
    result = JsonText(null=True)
    labels = JsonText(default=list)
    # Whether the agent has been given the outcome.
    collected = models.BooleanField(default=False)

    # The tool's `undo` as it stood when the action was staged, and why it cannot be used, if it cannot.
    inverse = JsonText(null=True)
    irreversible = models.TextField(blank=True)
    # Whether its preview or its first `before` read is still to come. Nobody can approve it until then.
    preparing = models.BooleanField(default=False)
    # Sealed: what its tool's `preview` showed to its approvers.
    preview = models.TextField(blank=True)
    # Sealed: the target on each side of the write, and the call that undoes it.
    before = models.TextField(blank=True)
    after = models.TextField(blank=True)
    undo_call = models.TextField(blank=True)
    undo_state = models.CharField(max_length=10, choices=Undo.choices, blank=True, db_index=True)
    undo_detail = models.TextField(blank=True)
    # A person has seen the conflict, and wants the undo all the same.
    undo_forced = models.BooleanField(default=False)

    objects = Actions.as_manager()

    class Meta:
        ordering = ["seq"]
        indexes = [
            models.Index(fields=["run", "identity", "seq"]),
            models.Index(fields=["preparing"], condition=models.Q(preparing=True), name="action_preparing"),
            models.Index(
                fields=["run", "tool", "seq"],
                condition=models.Q(proposed_arguments__isnull=False),
                name="action_edited",
            ),
        ]

    def __str__(self) -> str:
        return self.id

    def refresh_from_db(self, using: str | None = None, fields: Any = None, from_queryset: Any = None) -> None:
        """Django loads a deferred column through this. One whose start is all of it is not read a second time."""
        column = fields[0] if isinstance(fields, list) and len(fields) == 1 else ""
        if column in self.get_deferred_fields() and _STARTS.get(column) in vars(self) and not self.cut_short(column):
            start = vars(self)[_STARTS[column]]
            setattr(self, column, None if start is None else json.loads(bytes(start)))
        else:
            super().refresh_from_db(using, fields, from_queryset)

    def cut_short(self, column: str = "arguments") -> bytes:
        """The start of a column that was too long for a list to read. Otherwise empty."""
        start = vars(self).get(_STARTS[column]) or b""
        return bytes(start[:LISTED_BYTES]) if len(start) > LISTED_BYTES else b""

    @property
    def outline(self) -> JsonObject:
        """For showing only: the arguments, or as many as begin in the part that was read."""
        start = self.cut_short().decode(errors="ignore")
        outline: JsonObject = from_json(start, allow_partial="trailing-strings") if start else self.arguments
        return outline or ({"…": "…"} if start else outline)


class Vote(models.Model):
    approval = models.ForeignKey(Approval, models.PROTECT, related_name="votes")
    # The account's id as well as its name, so that one person renamed is still one person.
    user_id = models.BigIntegerField()
    username = models.CharField(max_length=150)
    approve = models.BooleanField()
    # What the person saw. The vote counts only while the approval still has this digest.
    digest = models.CharField(max_length=64)
    note = models.TextField(blank=True)
    at = models.DateTimeField()
    seq = models.BigIntegerField()

    class Meta:
        ordering = ["seq"]

    def __str__(self) -> str:
        return f"{self.username} on {self.approval_id}"


class Hold(models.Model):
    """An agent that is waiting for an action's outcome just now. It counts while its process is alive."""

    id = models.CharField(primary_key=True, max_length=24)
    action = models.ForeignKey(Action, models.CASCADE, related_name="holds")
    # The digest of the key and the request's id, by which a notice cancels it.
    caller = models.CharField(max_length=64, db_index=True)
    worker = models.CharField(max_length=24)
    until = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.id


class AwaitedReport(models.Model):
    """A call that a client was let run itself, until the client says how it went."""

    # The entry of the decision.
    seq = models.BigIntegerField(primary_key=True)
    use = models.CharField(max_length=64, db_index=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    tool = models.CharField(max_length=128)
    # A read has none.
    action = models.ForeignKey(Action, models.CASCADE, null=True, related_name="+", db_index=False)
    until = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"Call {self.seq}"
