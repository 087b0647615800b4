"""The policy that a run of the gate judges: the examples', a file's, or the one in force."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from django.conf import settings

from evals.reports.report import PolicyReport
from gateway.policy.check.whole_policy import check
from gateway.policy.file.applying import kept_pins
from gateway.policy.file.lock import needing_pins
from gateway.policy.file.parsing import NAMED_SECTIONS, PolicyFile
from gateway.policy.problems import PolicyError, Problem
from gateway.policy.values import digest
from gateway.policy.written.specs import Snapshot
from gateway.refusals import Refused
from gateway.registry.in_force import current_policy
from gateway.registry.policy_files import load_draft


@dataclass(frozen=True, slots=True)
class Subject:
    source: Literal["examples", "file", "in_force"]
    snapshot: Snapshot
    file: PolicyFile | None = None
    version: int | None = None

    def report(self) -> PolicyReport:
        name = self.file.name if self.file else ""
        return PolicyReport(source=self.source, file=name, version=self.version, digest=policy_digest(self.snapshot))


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
    live = {
        section: {name: item for name, item in document[section].items() if item["active"]}
        for section in ("servers", "tools", "agents", *NAMED_SECTIONS)
    }
    for name, tool in live["tools"].items():
        tool |= {"remote_name": tool["remote_name"] or name, "pin": document["pins"].get(name)}
    return digest(live | {"servers": sorted(live["servers"]), "lists": document["lists"]})
