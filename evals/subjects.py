"""The policy that a run of the gate judges: the examples', a file's, or the one in force."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from django.conf import settings

from evals.reports.report import PolicyReport
from evals.suites import builtin
from gateway.policy.check.whole_policy import check
from gateway.policy.controls.forbidden import default_marks, endpoint_of
from gateway.policy.file.applying import kept_pins
from gateway.policy.file.lock import needing_pins
from gateway.policy.file.parsing import PolicyFile
from gateway.policy.problems import PolicyError, Problem
from gateway.policy.values import JsonObject, digest
from gateway.policy.written.sections import FILE_SECTIONS, SPECS
from gateway.policy.written.specs import Snapshot
from gateway.refusals import Refused
from gateway.registry.in_force import current_policy
from gateway.registry.policy_files import load_draft

# Stored runs have digests of these sections and keys. Any other counts only once it is set, so this list never grows.
_GUARD = "tools tags agents active"
_ALWAYS_COUNTED = {
    "servers": "",
    "tools": "server remote_name mode tier scopes argument_scopes tags labels remember mask contact undo approvers "
    "quorum self_approval expires active",
    "agents": "description autonomy clearance scopes used_by calls_per_minute reset_after active",
    "lists": "",
    "rules": f"{_GUARD} when then message",
    "preconditions": f"{_GUARD} after match within require cite",
    "budgets": f"{_GUARD} per cost limit window over enforce_when",
}


@dataclass(frozen=True, slots=True)
class Subject:
    source: Literal["examples", "file", "in_force"]
    snapshot: Snapshot
    file: PolicyFile | None = None
    version: int | None = None

    @property
    def judged(self) -> Snapshot:
        """Without what a sandbox must not hold, and makes up for itself."""
        return self.snapshot.model_copy(update={"secrets": {}, "keys": {}, "groups": {}})

    def report(self) -> PolicyReport:
        name = self.file.name if self.file else ""
        return PolicyReport(source=self.source, file=name, version=self.version, digest=policy_digest(self.snapshot))


def named(policy: Path | None, *, examples: bool) -> Subject:
    if examples:
        snapshot, _, file = builtin()
        return Subject("examples", snapshot, file)
    return from_file(policy) if policy else in_force()


def in_force() -> Subject:
    policy = current_policy()
    if not policy.version:
        raise Refused("No policy is in force. Name a file with --policy FILE, or apply one first.")
    return Subject("in_force", policy.snapshot, version=policy.version)


def from_file(path: Path) -> Subject:
    """A tool's definition comes from the lock file, or else from its stored pin. No server is asked."""
    draft = load_draft(path)
    registry, pins = draft.file.registry, draft.snapshot.pins
    if any(name not in pins for name in needing_pins(registry)):
        kept = kept_pins(current_policy().snapshot, registry)
        pins = {name: pin for name, pin in kept.items() if name in registry.tools} | pins
    snapshot = draft.snapshot.model_copy(update={"pins": pins})
    problems = [problem for problem in check(snapshot, settings.GOVSITE_FORBIDDEN_SCOPES) if not problem.warning]
    message = f"No lock file or stored pin has this tool's definition. Run `govsite policy lock {path}`."
    problems += [Problem(("tools", name), message) for name in needing_pins(registry) if name not in pins]
    if problems:
        raise PolicyError(draft.file.locate(problems))
    return Subject("file", snapshot, draft.file)


def policy_digest(snapshot: Snapshot) -> str:
    """Of what is switched on and decides calls, so it is the same for a file in CI and for that file once applied.

    Keys, people, secrets and the way to a server are no part of it.
    """
    document = snapshot.model_dump(mode="json")
    live = {section: _live(section, document[section], snapshot) for section in FILE_SECTIONS}
    live = {section: items for section, items in live.items() if items or section in _ALWAYS_COUNTED}
    marks = default_marks(snapshot, settings.GOVSITE_FORBIDDEN_SCOPES)
    for name, tool in live["tools"].items():
        tool |= {"remote_name": tool["remote_name"] or name, "pin": document["pins"].get(name)}
        # The rest of a server's defaults is in its tools already.
        endpoint = endpoint_of(snapshot, tool["server"])
        if stuck := sorted([mark.argument, mark.scope] for mark in marks if mark.endpoint == endpoint):
            tool["forbidden"] = stuck
    return digest({**live, "servers": sorted(live["servers"])})


def _live(section: str, items: JsonObject, snapshot: Snapshot) -> JsonObject:
    if section not in SPECS:
        return items
    always = _ALWAYS_COUNTED.get(section, "").split()
    specs = {name: spec for name, spec in getattr(snapshot, section).items() if getattr(spec, "active", True)}
    return {
        name: {key: value for key, value in items[name].items() if key in always or not spec.is_default(key)}
        for name, spec in specs.items()
    }
