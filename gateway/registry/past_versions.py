"""The policy as it stood at any version. What the log did not record is never taken for history."""

from collections.abc import Collection
from functools import lru_cache

from gateway.audit.chain import parsed
from gateway.audit.policy_versions import PolicyTampered, document_digest, sections_in
from gateway.audit.stored import as_found
from gateway.models import AuditEntry, PolicyVersion
from gateway.policy.controls.resources import METHODS, name_of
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


def scopes_at(number: int) -> dict[str, Collection[str]]:
    """What each tool, and each request for resources or prompts, needed. Empty if the version cannot be shown."""
    version = PolicyVersion.objects.filter(version=number).first()
    return _scopes_in(version, document_digest(version.document)) if version else {}


@lru_cache(maxsize=64)
def _scopes_in(version: PolicyVersion, digest: str) -> dict[str, Collection[str]]:
    """A row is known by its number, which a restore can give to another version. Hence the digest."""
    snapshot = snapshot_at(version) or Snapshot()
    return {name: tool.scopes for name, tool in snapshot.tools.items()} | {
        name_of(server, kind, method): settings.scopes
        for server, spec in snapshot.servers.items()
        for kind, settings in spec.resource_specs.items()
        for method in METHODS[kind]
    }


def _entry_of(version: PolicyVersion) -> list[AuditEntry]:
    return as_found(AuditEntry.objects.filter(seq=version.seq))
