"""A change to the policy that is not yet a version, and the costly check that it must pass."""

import json
from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError

from gateway.audit.policy_versions import Parts, Version
from gateway.policy.check.host_only import host_only_problems
from gateway.policy.check.whole_policy import problems_of
from gateway.policy.compiled import COMPILED, Policy, compile_policy
from gateway.policy.problems import PolicyError, Problem, problems_in
from gateway.policy.recounts import with_recounts
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import Snapshot
from gateway.registry.rows import Document

# A section and a name in it.
Item = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Verdict:
    """It holds for any proposal with the same `grounds`."""

    grounds: object
    problems: list[Problem]
    # None if the proposal is not even well formed.
    policy: Policy | None = None
    # Its snapshot, if that has been written out for storing.
    parts: Parts | None = None

    def accepted(self) -> Policy:
        errors = [problem for problem in self.problems if not problem.warning]
        if errors or self.policy is None:
            raise PolicyError(errors)
        return self.policy


@dataclass(frozen=True, kw_only=True)
class Proposal:
    old: Policy
    # Only its snapshot counts, which a change of keys leaves as it is.
    base: Version
    document: Document
    changed: list[Item]
    from_host_file: bool

    @property
    def needs_check(self) -> bool:
        """People, secrets and the pause cannot make a policy faulty."""
        return any(section in COMPILED for section, _ in self.changed)

    @cached_property
    def grounds(self) -> object:
        """All that the check's errors depend on."""
        items = [(*item, self.document[item[0]].get(item[1])) for item in sorted(self.changed) if item[0] in COMPILED]
        return self.base.snapshot, self.old.forbidden, self.from_host_file, json.dumps(items, default=repr)

    def check(self) -> Verdict:
        """It reads no database, so it needs no lock."""
        old = self.old
        try:
            snapshot = self._snapshot(old.snapshot, set(self.document))
        except PolicyError as error:
            return Verdict(self.grounds, list(error.problems))
        policy = compile_policy(snapshot, also_forbidden=old.forbidden, like=old)
        problems = problems_of(policy, old.snapshot)
        if not self.from_host_file:
            problems.extend(host_only_problems(old.snapshot, snapshot, old.forbidden))
        return Verdict(self.grounds, problems, policy)

    def compiled(self, verdict: Verdict | None) -> Policy:
        """The policy to put in force. Raises `PolicyError` unless the verdict is this proposal's, and accepts it."""
        if self.needs_check and (verdict is None or verdict.grounds != self.grounds):
            raise PolicyError([Problem((), "The change has not been checked.")])
        like = verdict.accepted() if verdict else self.old
        checked = self.old.snapshot.model_copy(update={section: vars(like.snapshot)[section] for section in COMPILED})
        snapshot = self._snapshot(checked, self.document.keys() - COMPILED)
        return compile_policy(snapshot, also_forbidden=self.old.forbidden, like=like)

    def _snapshot(self, start: Snapshot, sections: set[str]) -> Snapshot:
        changed, revised = {item for item in self.changed if item[0] in sections}, dict[str, JsonObject]()
        for section in {section for section, _ in changed}:
            held, items = getattr(start, section), sorted(self.document[section].items())
            revised[section] = {name: item if (section, name) in changed else held[name] for name, item in items}
        try:
            return with_recounts(self.old.snapshot, start.revised(revised), self.old.version + 1)
        except ValidationError as error:
            raise PolicyError(problems_in(error)) from None
