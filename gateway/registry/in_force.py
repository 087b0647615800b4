"""The policy in force. Each process compiles a version once, and checks it against the log's head at each use."""

import hashlib

from django.conf import settings

from gateway.audit.log import Head, read_head
from gateway.models import PolicyVersion
from gateway.policy.compiled import Policy, compile_policy
from gateway.policy.written.specs import Snapshot

_compiled: dict[tuple[int, str, frozenset[str]], Policy] = {}


class PolicyTampered(Exception):
    """The stored snapshot is not the one that the log recorded."""


def document_digest(document: str) -> str:
    return hashlib.sha256(document.encode()).hexdigest()


def current_policy() -> Policy:
    """For showing. Whatever changes governed state uses `policy_at(log.head)`, under the lock."""
    return policy_at(read_head())


def last_policy() -> Policy | None:
    """The one that this process used last. It costs no query."""
    return next(iter(_compiled.values()), None)


def policy_at(head: Head) -> Policy:
    global _compiled
    forbidden = frozenset(settings.GOVSITE_FORBIDDEN_SCOPES)
    key = (head.policy_version, head.policy_digest, forbidden)
    if (policy := _compiled.get(key)) is None:
        policy = compile_policy(_snapshot_at(head), version=head.policy_version, also_forbidden=forbidden)
        _compiled = {key: policy}
    return policy


def _snapshot_at(head: Head) -> Snapshot:
    if head.policy_version == 0:
        return Snapshot()
    document = PolicyVersion.objects.filter(version=head.policy_version).values_list("document", flat=True).first()
    if document is None or document_digest(document) != head.policy_digest:
        raise PolicyTampered(f"Policy version {head.policy_version} is missing or has been changed. Restore a backup.")
    return Snapshot.model_validate_json(document)
