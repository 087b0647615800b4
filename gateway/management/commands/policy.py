"""`govsite policy`: the policy as code."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from gateway.management.base import CHECK_FAILED, Failure, GovsiteCommand
from gateway.policy.check.short_groups import short_groups
from gateway.policy.file.export import diff, export
from gateway.policy.file.lock import needing_pins
from gateway.policy.problems import PolicyError, Problem
from gateway.policy.written.specs import REQUESTER
from gateway.registry.applying import Gate, apply_file, check_file, lock_file, plan_file
from gateway.registry.changes import drift
from gateway.registry.in_force import PolicyTampered, current_policy
from gateway.registry.policy_files import lock_path
from gateway.registry.row_writing import WRITTEN_SECTIONS


class Command(GovsiteCommand):
    help = "Check, lock, compare, apply or export a policy file."

    def add_arguments(self, parser: CommandParser) -> None:
        for name, handler, help in (
            ("check", self.check_file, "Report every error and warning in a file. It starts no server."),
            ("lock", self.lock, "Write the tools' definitions, as served now, to NAME.lock.json beside the file."),
            ("diff", self.diff, "Show what applying a file would change. It starts no server."),
            ("apply", self.apply, "Make the registry match a file, all or nothing."),
        ):
            subcommand = self.subcommand(parser, name, handler, help)
            subcommand.add_argument("file", type=Path, metavar="FILE")
            if name == "lock":
                only = "Ask only this server, and keep the rest of the lock file. It can be given several times."
                subcommand.add_argument("--server", action="append", dest="servers", metavar="NAME", help=only)
        self.subcommand(parser, "export", self.export, "Print the policy in force as a file, without its secrets.")

    def check_file(self, file: Path, **_: Any) -> None:
        in_force = None
        # A file can be checked whatever the state of the installation.
        with suppress(PolicyTampered):
            in_force = current_policy()
        try:
            draft, problems = check_file(file, in_force)
        except PolicyError as error:
            problems = error.problems
        self._warn(problem for problem in problems if problem.warning)
        if errors := [problem for problem in problems if not problem.warning]:
            count = f"{len(errors)} error{'s' * (len(errors) > 1)}"
            raise Failure(f"{count} in the policy.\n{PolicyError(errors)}", CHECK_FAILED)
        sizes = ", ".join(f"{section} {len(items)}" for section, items in draft.file.registry if items)
        self.say(f"{file} is valid: {sizes or 'it allows nothing'}.")
        if draft.lock is None and needing_pins(draft.file.registry):
            self.note(f"There is no {lock_path(file)}, so no schema was checked. `govsite policy lock` writes it.")

    def lock(self, file: Path, *, servers: list[str] | None = None, **_: Any) -> None:
        draft = lock_file(file, servers=servers or ())
        self._warn(draft.problems())
        locked = [
            name for name in draft.snapshot.pins if not servers or draft.file.registry.tools[name].server in servers
        ]
        self.say(f"Wrote {lock_path(file)}. Tools locked: {len(locked)}.")

    def diff(self, file: Path, **_: Any) -> None:
        policy = current_policy()
        new, warnings = plan_file(file, policy)
        self._warn(warnings)
        lines = list(diff(policy.snapshot, new))
        lines.extend(
            f"! {section}.{name} was edited outside Govsite. Applying overwrites that."
            for section, name in drift()
            if section in WRITTEN_SECTIONS
        )
        for line in lines or ["No changes."]:
            self.say(line)

    def apply(self, file: Path, *, gate: Gate | None = None, **_: Any) -> None:
        change = apply_file(file, actor=self.actor, gate=gate)
        self._warn(change.warnings)
        # Until someone is in a group, they are all empty as a matter of course.
        if (policy := current_policy()).snapshot.groups:
            self._warn(Problem((), str(short)) for short in short_groups(policy) if short.group != REQUESTER)
        if change.version is None:
            self.say(f"No changes. The policy is still version {policy.version}.")
        else:
            self.say(f"Applied {file} as policy version {change.version}.")

    def export(self, **_: Any) -> None:
        self.stdout.write(export(current_policy().snapshot))

    def _warn(self, warnings: Iterable[Problem]) -> None:
        for warning in warnings:
            self.note(f"Warning: {warning}")
