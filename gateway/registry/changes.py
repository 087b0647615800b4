"""The one way for people to change the policy."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.conf import settings
from pydantic import ValidationError

from gateway.audit.log import Kind, Log, locked_log
from gateway.models import Agent, PolicyVersion
from gateway.policy.check.whole_policy import check
from gateway.policy.compiled import Policy
from gateway.policy.controls.forbidden import marks_of, unmarked_resources, unmarked_twins
from gateway.policy.problems import PolicyError, Problem, problems_in
from gateway.policy.written.specs import Snapshot
from gateway.registry.in_force import document_digest, policy_at
from gateway.registry.rows import Document, read_rows
from gateway.registry.servers.grants import drop_unnamed_grants

# A section and a name in it.
Item = tuple[str, str]

_MOST_NAMED = 200
_open = threading.local()


@dataclass
class Change:
    log: Log
    actor: str
    summary: str
    # Only a policy file applied on the host may take a forbidden scope away.
    from_host_file: bool
    # Drifted items that the actor has seen, and vouches for as the rows now have them.
    adopted: set[Item] = field(default_factory=set)
    # Set on exit: the new version, unless nothing changed, and what is doubtful about it.
    version: int | None = None
    warnings: list[Problem] = field(default_factory=list)


@contextmanager
def governed_change(actor: str, summary: str = "", *, from_host_file: bool = False) -> Iterator[Change]:
    """Hold the log's head while rows are edited; on exit validate them, snapshot them and log the new version.

    Raises `PolicyError`, with everything rolled back, if the result is not a valid policy. Inside another
    governed change, it becomes part of that one.
    """
    with locked_log() as log:
        if (outer := getattr(_open, "change", None)) is not None:
            yield outer
            return
        before = read_rows()
        change = _open.change = Change(log, actor, summary, from_host_file)
        try:
            yield change
        finally:
            _open.change = None
        _snapshot(change, before)


def drift() -> list[Item]:
    """What has been edited in the database from outside. It grants nothing until someone saves or applies it."""
    with locked_log() as log:
        return differences(policy_at(log.head).snapshot.model_dump(mode="json"), read_rows())


def differences(old: Document, new: Document) -> list[Item]:
    return [
        (section, name)
        for section in new
        for name in sorted(old.get(section, {}).keys() | new[section].keys())
        if old.get(section, {}).get(name) != new[section].get(name)
    ]


def _snapshot(change: Change, before: Document) -> None:
    log = change.log
    policy = policy_at(log.head)
    stored: Document = policy.snapshot.model_dump(mode="json")
    disabled = _disable_holders_of_forbidden_scopes(before)
    after = read_rows()

    # Only what this change touched is taken from the rows, so an edit from outside cannot ride along with it.
    document = {section: dict(items) for section, items in stored.items()}
    for section, name in {*differences(before, after), *change.adopted}:
        if name in after[section]:
            document[section][name] = after[section][name]
        else:
            document[section].pop(name, None)
    changed = differences(stored, document)
    if not changed:
        return

    snapshot = _validated(change, policy, {section: dict(sorted(items.items())) for section, items in document.items()})
    text = snapshot.model_dump_json()
    change.version = policy.version + 1
    log.set_policy(change.version, document_digest(text))
    seq = log.append(
        Kind.POLICY,
        policy=change.version,
        policy_digest=log.head.policy_digest,
        actor=change.actor,
        summary=change.summary,
        changed=[f"{section}.{name}" for section, name in changed[:_MOST_NAMED]],
        more_changed=max(0, len(changed) - _MOST_NAMED) or None,
        disabled=disabled or None,
    )
    PolicyVersion.objects.create(
        version=change.version, document=text, actor=change.actor, summary=change.summary, at=log.now, seq=seq
    )
    if any(section == "secrets" for section, _ in changed):
        drop_unnamed_grants(log, snapshot, change.actor)


def _disable_holders_of_forbidden_scopes(before: Document) -> list[str]:
    """For grants that were there already. One that this very change makes is refused instead, by validation."""
    forbidden = settings.GOVSITE_FORBIDDEN_SCOPES
    suspects = [name for name, agent in before["agents"].items() if forbidden.intersection(agent["scopes"])]
    holders = list(Agent.objects.filter(name__in=suspects, scopes__name__in=forbidden).distinct())
    for agent in holders:
        agent.scopes.remove(*agent.scopes.filter(name__in=forbidden))
        agent.active = False
        agent.save(update_fields=["active"])
    return [agent.name for agent in holders]


def _validated(change: Change, old: Policy, document: Document) -> Snapshot:
    try:
        snapshot = Snapshot.model_validate(document)
    except ValidationError as error:
        raise PolicyError(problems_in(error)) from None
    problems = check(snapshot, old.forbidden, old.snapshot)
    if not change.from_host_file:
        problems.extend(
            Problem(
                ("tools",),
                f"{mark.scope} guards {mark.remote_name} {mark.argument}".rstrip()
                + ", and a forbidden scope can be taken away only by `govsite policy apply` on the host.",
            )
            for mark in sorted(marks_of(old.snapshot, old.forbidden) - marks_of(snapshot, old.forbidden))
        )
        problems.extend(
            Problem(
                ("tools", name),
                f"Another server's {mark.remote_name} {mark.argument}".rstrip()
                + f" needs {mark.scope}, and this may be the same server under another address. "
                "Give it that scope too, or switch it on with `govsite policy apply` on the host.",
            )
            for name, mark in sorted(
                unmarked_twins(snapshot, old.forbidden) - unmarked_twins(old.snapshot, old.forbidden)
            )
        )
        problems.extend(
            Problem(
                ("servers", name, kind),
                f"Another server's {kind} need {mark.scope}, and this may be the same server under another address. "
                "Open them with `govsite policy apply` on the host.",
            )
            for name, kind, mark in sorted(
                unmarked_resources(snapshot, old.forbidden) - unmarked_resources(old.snapshot, old.forbidden)
            )
        )
    if errors := [problem for problem in problems if not problem.warning]:
        raise PolicyError(errors)
    change.warnings = problems
    return snapshot
