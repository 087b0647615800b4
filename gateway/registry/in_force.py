"""The policy in force. Each process compiles a snapshot once, and checks it against the log's head at each use."""

import threading
from itertools import islice

from django.conf import settings

from gateway.audit.log import Head, current_head
from gateway.audit.policy_versions import (
    PolicyTampered,
    Version,
    document_digest,
    read_snapshot,
    read_version,
    revise_snapshot,
)
from gateway.policy.compiled import Policy, compile_policy
from gateway.policy.controls.credentials import FORBIDDEN_SCOPES
from gateway.policy.written.specs import Snapshot

__all__ = [
    "PolicyTampered",
    "current_policy",
    "document_digest",
    "expect",
    "forget",
    "last_policy",
    "policy_at",
    "version_at",
]

# A thread may come with a head that it read just before another thread moved on.
_VERSIONS_KEPT = 4
_versions: tuple[Version, ...] = ()
# The last two policies, the newer first, each with the digest of its snapshot.
_compiled: dict[tuple[int, str, frozenset[str]], tuple[Policy, str]] = {}
# That of a change that this process has made, and that may yet be rolled back.
_expected: tuple[Policy, str] | None = None
# Each thread that meets a new version would otherwise compile it.
_compiling = threading.Lock()


def current_policy() -> Policy:
    """For showing. Whatever changes governed state uses `policy_at(log.head)`, under the lock."""
    return policy_at(current_head())


def last_policy() -> Policy | None:
    """The one that this process compiled last. It costs no query."""
    return next((policy for policy, _ in _compiled.values()), None)


def policy_at(head: Head) -> Policy:
    global _compiled
    forbidden = frozenset(settings.GOVSITE_FORBIDDEN_SCOPES)
    key = (head.policy_version, head.policy_digest, forbidden)
    if (found := _compiled.get(key)) is None:
        version = version_at(head)
        with _compiling:
            if (found := _compiled.get(key)) is None:
                found = (_policy_of(version, forbidden), version.snapshot)
                _compiled = dict([(key, found), *islice(_compiled.items(), 1)])
    return found[0]


def expect(policy: Policy, head: Head) -> None:
    """It was compiled from the snapshot that has just been stored, so nobody need read that back."""
    global _expected
    _expected = policy, version_at(head).snapshot


def version_at(head: Head) -> Version:
    """It has the keys in force, and costs nothing for each tool."""
    global _versions
    earlier = (version for version in _versions if version.number <= head.policy_version)
    known = max(earlier, key=lambda version: version.number, default=None)
    if known and (known.number, known.digest) == (head.policy_version, head.policy_digest):
        return known
    version = read_version(head.policy_version, head.policy_digest, known)
    _versions = (version, *_versions[: _VERSIONS_KEPT - 1])
    return version


def forget() -> None:
    """The next use reads and compiles the policy afresh, as a new process would."""
    global _compiled, _expected, _versions
    _compiled, _expected, _versions = {}, None, ()


def _policy_of(version: Version, forbidden: frozenset[str]) -> Policy:
    global _expected
    like, digest = next(iter(_compiled.values()), (None, ""))
    if like and (digest, like.forbidden) == (version.snapshot, FORBIDDEN_SCOPES | forbidden):
        return like.with_keys(version.keys, version=version.number)
    if (expected := _expected) and expected[1] == version.snapshot:
        like, _expected = expected[0], None
        stored: Snapshot | None = like.snapshot.revised({"keys": version.keys})
    else:
        stored = revise_snapshot(like.snapshot, digest, version) if like else None
    stored = stored or Snapshot.model_validate(read_snapshot(version))
    return compile_policy(stored, version=version.number, also_forbidden=forbidden, like=like)
