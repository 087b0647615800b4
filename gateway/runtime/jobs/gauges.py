"""The state of the whole installation, as gauges. Any process reads the same."""

from django.db.models import Count, Min, Q
from django.utils import timezone

from gateway.audit.checkpoints import signing
from gateway.audit.log import read_head
from gateway.models import Action, Approval, Duty, Server
from gateway.policy.compiled import Policy
from gateway.telemetry.readings import Reading, each, single


def read_gauges(policy: Policy) -> list[Reading]:
    return [*_of_requests(), *_of_policy(policy), *_of_log()]


def _of_requests() -> list[Reading]:
    waiting = Approval.objects.filter(state=Approval.State.WAITING).aggregate(n=Count("id"), since=Min("created_at"))
    longest = (timezone.now() - waiting["since"]).total_seconds() if waiting["n"] else 0
    queued = Action.objects.filter(state=Action.State.QUEUED, hooked=False)
    in_doubt = Action.objects.filter(Q(state=Action.State.UNKNOWN) | Q(undo_state__in=Action.UNDO_STOPPED))
    return [
        single("approvals_waiting", "Requests that wait for a person.", waiting["n"]),
        single("approvals_longest_wait_seconds", "How long the oldest has waited.", longest),
        single("actions_queued", "Approved actions that are not yet sent.", queued.count()),
        single("actions_in_doubt", "Unknown outcomes and stopped undos, which need a person.", in_doubt.count()),
    ]


def _of_policy(policy: Policy) -> list[Reading]:
    servers = Server.objects.filter(active=True, client="").values_list("name", "fault", "seen_at")
    up = {name: bool(seen_at and not fault) for name, fault, seen_at in servers}
    withheld = sum(1 for tool in policy.tools.values() if tool.active and tool.pin_fault)
    return [
        each("server", "server_up", "Whether a server answered when it was last tried.", up),
        single("tools_withheld", "Tools that are switched on, and have changed or cannot be served.", withheld),
        single("paused", "Whether all agents are paused.", policy.paused),
        single("policy_version", "The policy in force.", policy.version),
    ]


def _of_log() -> list[Reading]:
    newest = signing.latest()
    failing = {name: bool(fault) for name, fault in Duty.objects.values_list("name", "fault")}
    return [
        single("log_entries", "Entries in the audit log.", read_head().seq),
        single("checkpoint_entries", "Entries that the newest checkpoint covers.", newest.size if newest else 0),
        each("duty", "duty_failing", "Whether recurring work failed at its last turn.", failing),
    ]
