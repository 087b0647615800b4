"""What a new installation needs before an agent can work. The overview and the admin both lead through it."""

from gateway.audit.log import Kind
from gateway.models import AuditEntry
from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import Mode
from gateway.policy.written.specs import REQUESTER


def first_steps(policy: Policy) -> dict[str, bool]:
    """Whether each is done, in order."""
    active = [tool.spec for tool in policy.tools.values() if tool.active]
    deciders = {spec.approvers for spec in active if spec.mode == Mode.WRITE}
    return {
        "server": bool(policy.snapshot.servers),
        "tool": bool(active),
        "agent": bool(policy.agents),
        "approver": bool(active) and (not deciders or REQUESTER in deciders or any(map(policy.members, deciders))),
        "key": bool(policy.keys),
    }


def next_step(policy: Policy) -> str:
    """The first thing that a new installation still lacks."""
    steps = first_steps(policy) | {"call": AuditEntry.objects.filter(kind=Kind.CALL).exists()}
    return next((step for step, done in steps.items() if not done), "")
