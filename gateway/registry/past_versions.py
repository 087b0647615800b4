"""The policy as it stood at any version. What the log did not record is never taken for history."""

from gateway.audit.chain import parsed
from gateway.audit.policy_versions import PolicyTampered, document_digest, sections_in
from gateway.audit.stored import as_found
from gateway.models import AuditEntry, PolicyVersion
from gateway.policy.written.specs import Snapshot
from gateway.registry.servers.secrets import without_secrets


def snapshot_at(version: PolicyVersion) -> Snapshot | None:
    """For showing. None if it is not what the log recorded."""
    logged = (parsed(entry.line.encode(errors="surrogateescape")) for entry in _entry_of(version))
    if not any(fields and fields.get("policy_digest") == document_digest(version.document) for fields in logged):
        return None
    try:
        snapshot = Snapshot.model_validate(sections_in(version))
    except PolicyTampered:
        return None
    # The release that stored it may have known fewer kinds of secret.
    return snapshot.model_copy(update={"servers": {name: without_secrets(s) for name, s in snapshot.servers.items()}})


def _entry_of(version: PolicyVersion) -> list[AuditEntry]:
    return as_found(AuditEntry.objects.filter(seq=version.seq))
