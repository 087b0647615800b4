"""The one way for people to change the policy."""

import gc
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from django.conf import settings
from pydantic import ValidationError

from gateway.audit.log import Head, Log, holds_log, locked_log, read_head
from gateway.audit.policy_versions import Parts, append_version, write_out
from gateway.costs.aside import giving_way
from gateway.models import Agent
from gateway.policy.problems import PolicyError, Problem, problems_in
from gateway.policy.recounts import recounted
from gateway.policy.values import JsonObject
from gateway.policy.written.sections import SECTIONS
from gateway.policy.written.specs import Snapshot
from gateway.registry.allowances import end_lapsed
from gateway.registry.in_force import current_policy, expect, policy_at, version_at
from gateway.registry.leaving import active_names, end_for_absent
from gateway.registry.proposals import Item as Item
from gateway.registry.proposals import Proposal, Verdict
from gateway.registry.rows import Document, document_of, read_keys, read_rows, rows_before_writes
from gateway.registry.servers.grants import drop_unnamed_grants
from gateway.registry.servers.personal import end_connections_to_moved

T = TypeVar("T")
Judge = Callable[[Proposal], Verdict]

_MOST_NAMED = 200
# After losing this many races, a change is checked under the lock, so that no other writer can keep it out.
_CHECKS_APART = 3
# Reading the rows can fall on both sides of a change.
_LOOKS_FOR_DRIFT = 3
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
    # The rows as the change found them, of each section that it may have touched. None while it is only about keys.
    before: Document | None = None
    # Members of groups who were found to have no active account.
    absent: set[str] = field(default_factory=set)

    def rows(self, sections: Collection[str]) -> Document:
        """As they are now. A section that `before` lacks has not been written to, so it need not be read twice."""
        rows = read_rows(sections)
        if self.before is not None:
            self.before |= {section: items for section, items in rows.items() if section not in self.before}
        return rows

    def drift_found(self, sections: Collection[str]) -> list[Item]:
        """In the rows as the change found them: of these sections, and of all that it has read anyway."""
        rows = self.rows([each for each in sections if each not in (self.before or ())]) | (self.before or {})
        return differences(document_of(policy_at(self.log.head).snapshot, rows), rows)


class _Unchecked(Exception):
    """Rolls a change back, so that its proposal can be checked while the log is free."""

    def __init__(self, proposal: Proposal) -> None:
        self.proposal = proposal


def make_change(
    actor: str,
    summary: str,
    edit: Callable[[Change], T],
    *,
    from_host_file: bool = False,
    likely: Snapshot | None = None,
) -> tuple[Change, T]:
    """A governed change whose check holds no lock. `edit` may run again, so it must change only the database.

    A first run shows what the policy would become, and is rolled back. Once that is checked, the next is committed if
    it makes the same of the same policy. Whoever knows the `likely` result is spared the first.
    """
    verdict, tries = None, 0 if holds_log() else _CHECKS_APART
    if tries and likely:
        document = likely.model_dump(mode="json", include=set(SECTIONS))
        verdict = _check_apart(_proposal(read_head(), document, from_host_file))

    def judge(proposal: Proposal) -> Verdict:
        if verdict and verdict.grounds == proposal.grounds:
            return verdict
        if tries:
            raise _Unchecked(proposal)
        return proposal.check()

    while True:
        try:
            with _change_of_rows(actor, summary, from_host_file, judge) as change:
                return change, edit(change)
        except _Unchecked as unchecked:
            proposal = unchecked.proposal
        verdict, tries = _check_apart(proposal), tries - 1
        verdict.accepted()


def _check_apart(proposal: Proposal) -> Verdict:
    with giving_way():
        verdict = proposal.check()
        if verdict.policy is None:
            return verdict
        return replace(verdict, parts=write_out(verdict.policy.snapshot, proposal.base, proposal.old.snapshot))


@contextmanager
def governed_change(actor: str, summary: str = "", *, from_host_file: bool = False) -> Iterator[Change]:
    """Hold the log's head while rows are edited; on exit validate them, snapshot them and log the new version.

    Raises `PolicyError`, with everything rolled back, if the result is not a valid policy. Inside another
    governed change, it becomes part of that one. It checks under the lock, so what changes more than people, secrets
    or the pause uses `make_change`.
    """
    with _change_of_rows(actor, summary, from_host_file, Proposal.check) as change:
        yield change


@contextmanager
def _change_of_rows(actor: str, summary: str, from_host_file: bool, judge: Judge) -> Iterator[Change]:
    if not (nested := holds_log()):
        # Both remember their work, which no call should wait for.
        with giving_way():
            document_of(current_policy().snapshot)
            read_rows()
        # What they and the check have made would otherwise be collected under the lock.
        gc.collect(0)
    with _change(actor, summary, from_host_file, judge) as change, ExitStack() as watching:
        if change.before is None:
            change.before = read_rows() if nested else watching.enter_context(rows_before_writes())
            # Now as well as on exit, since this change may switch them on again or give their name away.
            _see_off(change)
        yield change


@contextmanager
def key_change(actor: str, summary: str = "") -> Iterator[Change]:
    """A governed change of only the keys and consents that are put in `adopted`. It reads and checks nothing else."""
    # A new process has every earlier change to read, and no call should wait for that.
    if getattr(_open, "change", None) is None:
        version_at(read_head())
    with _change(actor, summary, False, Proposal.check) as change:
        yield change


@contextmanager
def _change(actor: str, summary: str, from_host_file: bool, judge: Judge) -> Iterator[Change]:
    with locked_log() as log:
        if (outer := getattr(_open, "change", None)) is not None:
            yield outer
            return
        change = _open.change = Change(log, actor, summary, from_host_file)
        try:
            yield change
        finally:
            _open.change = None
        if change.before is None:
            _log_keys(change)
        else:
            _log_rows(change, change.before, judge)


def drift(sections: Collection[str] = SECTIONS) -> list[Item]:
    """What has been edited in the database from outside. It grants nothing until someone saves or applies it."""
    for _ in range(_LOOKS_FOR_DRIFT):
        head = read_head()
        drifted = differences(document_of(policy_at(head).snapshot, sections), read_rows(sections))
        if not drifted or read_head().policy_digest == head.policy_digest:
            break
    return drifted


def differences(old: Document, new: Document) -> list[Item]:
    found = []
    for section, items in new.items():
        if (was := old.get(section, {})) is not items:
            names = [name for name, item in items.items() if (held := was.get(name)) is not item and held != item]
            found += [(section, name) for name in sorted({*names, *was.keys() - items.keys()})]
    return found


def _log_keys(change: Change) -> None:
    key_ids = {name for section, name in change.adopted if section == "keys"}
    in_force, rows = version_at(change.log.head).keys, read_keys(key_ids)
    held = {key_id: in_force[key_id].model_dump(mode="json") for key_id in key_ids if key_id in in_force}
    if changed := differences({"keys": held}, {"keys": rows}):
        _log_version(change, changed, _well_formed({"keys": rows}))


def _log_rows(change: Change, before: Document, judge: Judge) -> None:
    stored = document_of(policy_at(change.log.head).snapshot)
    disabled = _disable_holders_of_forbidden_scopes(before)
    _see_off(change)
    before |= read_rows({section for section, _ in change.adopted} & SECTIONS.keys() - before.keys())
    after = read_rows(section for section in SECTIONS if section in before)

    # Only what this change touched is taken from the rows, so an edit from outside cannot ride along with it.
    document = {section: dict(items) for section, items in stored.items()}
    for section, name in {*differences(before, after), *change.adopted}:
        if name not in after[section]:
            document[section].pop(name, None)
        elif section != "keys" or name not in before[section] or (section, name) in change.adopted:
            document[section][name] = after[section][name]
        elif name in stored[section]:
            # Whoever renames a person has not seen their consents, and so vouches only for the new name.
            document[section][name] = _edited(stored[section][name], before[section][name], after[section][name])
    document["groups"] = _without(change.absent, document["groups"], after["groups"])
    proposal = _proposal(change.log.head, document, change.from_host_file)
    if not proposal.changed:
        return

    verdict = judge(proposal) if proposal.needs_check else None
    policy, earlier = proposal.compiled(verdict), proposal.old.snapshot
    snapshot, change.warnings = policy.snapshot, list(verdict.problems) if verdict else []
    changed = proposal.changed + [("recounts", name) for name in recounted(earlier, snapshot)]
    _log_version(
        change, changed, snapshot, earlier=earlier, ready=verdict.parts if verdict else None, disabled=disabled
    )
    expect(policy, change.log.head)
    end_lapsed(change.log)
    if any(section == "secrets" for section, _ in changed):
        drop_unnamed_grants(change.log, snapshot, change.actor)
    servers = {name for section, name in changed if section in ("servers", "secrets")}
    change.warnings += end_connections_to_moved(change.log, snapshot, servers, change.actor)


def _proposal(head: Head, document: Document, from_host_file: bool) -> Proposal:
    old, base = policy_at(head), version_at(head)
    changed = differences(document_of(old.snapshot), document)
    return Proposal(old=old, base=base, document=document, changed=changed, from_host_file=from_host_file)


def _see_off(change: Change) -> None:
    active, groups = active_names(), policy_at(change.log.head).snapshot.groups
    change.absent.update(name for members in groups.values() for name in members if name not in active)
    change.adopted.update(("keys", key_id) for key_id in end_for_absent(change.log, active))


def _without(absent: set[str], groups: JsonObject, rows: JsonObject) -> JsonObject:
    """An account that was deleted from outside would otherwise leave its groups to the next holder of its name."""
    kept = {
        group: [name for name in members if name not in absent or name in rows.get(group, ())]
        for group, members in groups.items()
    }
    return {group: members for group, members in kept.items() if members}


def _edited(in_force: JsonObject, old: JsonObject, new: JsonObject) -> JsonObject:
    """A field follows the row only if the row had it right."""
    return {name: new.get(name) if old.get(name) == value else value for name, value in in_force.items()}


def _log_version(
    change: Change,
    changed: list[Item],
    snapshot: Snapshot,
    *,
    earlier: Snapshot | None = None,
    ready: Parts | None = None,
    disabled: list[str] | None = None,
) -> None:
    """Without the `earlier` one, the snapshot has only keys."""
    change.version = append_version(
        change.log,
        version_at(change.log.head),
        snapshot if earlier else None,
        {name: snapshot.keys.get(name) for section, name in changed if section == "keys"},
        actor=change.actor,
        summary=change.summary,
        earlier=earlier,
        ready=ready,
        changed=[f"{section}.{name}" for section, name in changed[:_MOST_NAMED]],
        more_changed=max(0, len(changed) - _MOST_NAMED) or None,
        disabled=disabled or None,
    )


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


def _well_formed(document: Document) -> Snapshot:
    try:
        return Snapshot.model_validate(document)
    except ValidationError as error:
        raise PolicyError(problems_in(error)) from None
