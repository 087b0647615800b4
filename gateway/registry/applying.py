"""Making the registry match a policy file, all or nothing."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from gateway.models import Server
from gateway.policy.check.servers import sharing_warnings
from gateway.policy.check.whole_policy import change_warnings
from gateway.policy.compiled import Policy
from gateway.policy.file.applying import forbidden_scope_warnings, kept_pins, same_tool, successor
from gateway.policy.file.lock import Lock, needing_pins, parse_lock
from gateway.policy.file.parsing import PolicyFile
from gateway.policy.file.wording import did_you_mean
from gateway.policy.instructions import pinnable
from gateway.policy.problems import PolicyError, Problem
from gateway.policy.recounts import with_recounts
from gateway.policy.written.specs import STORED, PinSpec, Registry, Snapshot
from gateway.refusals import Refused
from gateway.registry.catalog import with_changes_exempted
from gateway.registry.changes import Change, make_change
from gateway.registry.in_force import current_policy, policy_at
from gateway.registry.policy_files import Draft, load_draft, lock_path, read_lock_text, read_policy
from gateway.registry.row_writing import WRITTEN_SECTIONS, prepare_rows, write_rows
from gateway.registry.servers.secrets import split_secrets
from gateway.upstreams.secrets.slots import rewrite

# It begins the summary of a version that a file made.
APPLIED = "Apply "
# It is shown the policy that would be in force, and raises to keep that from being applied.
Gate = Callable[[Snapshot, PolicyFile], None]


def apply_file(path: Path | str, *, actor: str, gate: Gate | None = None) -> Change:
    """Raises `PolicyError`, `Refused` or what `gate` raises, with nothing changed."""
    draft = _without_errors(load_draft(Path(path)))
    registry = draft.file.registry
    with _located(draft.file):
        # A server may take a minute to start, and no call is decided while the log is locked.
        stored = current_policy().snapshot
        pins, lock = (draft.snapshot.pins, draft.lock) if draft.lock else _pins_of_new_tools(registry, stored)

        def plan(policy: Policy) -> tuple[Snapshot, list[Problem]]:
            # Without a lock file, a pin that was stored in the meantime stands.
            return _planned(policy, registry, pins if draft.lock else pins | kept_pins(policy.snapshot, registry), lock)

        planned_on = current_policy()
        likely, warnings = plan(planned_on)
        prepared = prepare_rows(likely)
        if gate:
            gate(_impersonal(likely), draft.file)

        def write(change: Change) -> list[Problem]:
            policy = policy_at(change.log.head)
            new, found = (likely, warnings) if policy is planned_on else plan(policy)
            if gate and new is not likely and _impersonal(new) != _impersonal(likely):
                raise Refused("The policy in force changed while the gate ran, so nothing was applied. Try again.")
            change.adopted |= prepared(change.rows(WRITTEN_SECTIONS)) if new is likely else write_rows(new)
            return found

        change, warnings = make_change(actor, _summary(Path(path)), write, from_host_file=True, likely=likely)
    change.warnings = draft.file.locate(_about(registry, [*change.warnings, *warnings]))
    return change


def check_file(path: Path, policy: Policy | None = None) -> tuple[Draft, list[Problem]]:
    """Every error and warning that can be found with no server and no secret. Of `policy`, only its groups count."""
    draft = load_draft(path)
    problems, registry = draft.problems(_groups_of(policy) if policy else None), draft.file.registry
    problems.extend(sharing_warnings(registry))
    # Only the installation that a file is applied to knows whether it has the secret that a marker stands for.
    servers = {name: rewrite(spec, lambda _, v: v.replace(STORED, "-")) for name, spec in registry.servers.items()}
    try:
        _sealed(Registry.model_construct(servers=servers), Snapshot(), servers)
    except PolicyError as error:
        problems.extend(error.problems)
    return draft, draft.file.locate(problems)


def plan_file(path: Path, policy: Policy) -> tuple[Snapshot, list[Problem]]:
    """What applying would make of the policy, but for the pins of new tools if there is no lock file."""
    draft = _without_errors(load_draft(path))
    with _located(draft.file):
        new, warnings = _planned(policy, draft.file.registry, draft.snapshot.pins, draft.lock or Lock())
    problems = [*draft.problems(_groups_of(policy)), *warnings, *change_warnings(policy.snapshot, new)]
    return with_recounts(policy.snapshot, new, policy.version + 1), draft.file.locate(problems)


def _groups_of(policy: Policy) -> Snapshot:
    return Snapshot(groups=policy.snapshot.groups)


def lock_file(path: Path, *, servers: Collection[str] = ()) -> Draft:
    """Ask the servers, or only these, for the definitions of the file's tools, and write them beside it."""
    file = _without_errors(Draft(read_policy(path), None)).file
    with _located(file):
        lock = _discovered(file.registry, _tools_to_lock(file.registry, servers), current_policy().snapshot)
    lock = lock.keeping(_earlier_pins(path, file.registry), file.registry)
    target, text = lock_path(path), lock.text()
    if servers and (earlier := read_lock_text(path)) is not None:
        # Only a text that is known to be a lock can be changed in place.
        parse_lock(earlier, str(target))
        text = lock.written_into(earlier, servers)
        lock = parse_lock(text, str(target))
    draft = _without_errors(Draft(file, lock), locked=servers)
    unfinished = target.with_name(f"{target.name}.part")
    try:
        unfinished.write_text(text, encoding="utf-8", newline="\n")
        unfinished.replace(target)
    except OSError as error:
        raise Refused(f"Cannot write {target}: {error.strerror}.") from None
    return draft


def _earlier_pins(path: Path, registry: Registry) -> dict[str, PinSpec]:
    pins = kept_pins(current_policy().snapshot, registry)
    # Locking is also the remedy for a lock file that cannot be read.
    with suppress(PolicyError, Refused):
        pins |= load_draft(path).snapshot.pins
    return pins


def _planned(
    policy: Policy, registry: Registry, pins: Mapping[str, PinSpec], lock: Lock
) -> tuple[Snapshot, list[Problem]]:
    stored = policy.snapshot
    registry, secrets = _sealed(registry, stored, registry.servers)
    new = with_changes_exempted(stored, successor(stored, registry, pins, secrets, policy.forbidden))
    new = new.model_copy(update={"instructions": lock.instructions_over(stored.instructions, registry)})
    return new, list(forbidden_scope_warnings(stored, registry, new, policy.forbidden))


def _tools_to_lock(registry: Registry, servers: Collection[str]) -> list[str]:
    tools = [name for name in needing_pins(registry) if not servers or registry.tools[name].server in servers]
    for server in sorted(set(servers) - {registry.tools[name].server for name in tools}):
        if server not in registry.servers:
            raise Refused(f"The file has no server named {server}.{did_you_mean(server, registry.servers)}")
        raise Refused(f"Server {server} has nothing to lock, since it or all of its tools are switched off.")
    return tools


def _impersonal(snapshot: Snapshot) -> Snapshot:
    """Keys and people may come and go while a gate runs, and a secret is never sealed the same way twice."""
    return snapshot.model_copy(update={"secrets": {}, "keys": {}, "groups": {}})


def _sealed(registry: Registry, stored: Snapshot, names: Collection[str]) -> tuple[Registry, dict[str, str]]:
    servers, secrets = dict(registry.servers), {}
    problems: list[Problem] = []
    for name in names:
        # From the snapshot and not the row, which may have been edited from outside.
        old = stored.servers.get(name)
        sealed = stored.secrets.get(name, "")
        previous = Server(name=name, secrets=sealed, **old.model_dump(mode="json")) if old else None
        try:
            servers[name], secrets[name] = split_secrets(servers[name], previous=previous, from_host=True)
        except PolicyError as error:
            problems.extend(Problem(("servers", name, *p.place), p.message) for p in error.problems)
    if problems:
        raise PolicyError(problems)
    return registry.model_copy(update={"servers": servers}), secrets


def _pins_of_new_tools(registry: Registry, stored: Snapshot) -> tuple[dict[str, PinSpec], Lock]:
    """The lock covers only servers that had nothing pinned: a new tool is no reason to accept other instructions."""
    known = {*kept_pins(stored, registry), *(n for n in needing_pins(stored) if same_tool(stored, registry, n))}
    new = [name for name in needing_pins(registry) if name not in known]
    found = _discovered(registry, new, stored)
    met = {*stored.instructions, *(tool.server for name, tool in stored.tools.items() if name in stored.pins)}
    first = Lock(servers={server: {} for server in found.servers.keys() - met}, instructions=found.instructions)
    return {name: pin for name, pin in found.pins(registry).items() if name not in known}, first


def _discovered(registry: Registry, tools: Collection[str], stored: Snapshot) -> Lock:
    """The definitions of these tools, and of the registry's other tools on the same servers."""
    # It loads the SDK, which would double the start-up of every command that only reads a file.
    from gateway.registry.servers.targets import discover_each

    registry, secrets = _sealed(registry, stored, sorted({registry.tools[name].server for name in tools}))
    answers = discover_each({server: (registry.servers[server], sealed) for server, sealed in secrets.items()})
    served = {s: {d["name"]: d for d in answer} for s, answer in answers.items() if not isinstance(answer, Refused)}
    wanted = {name: (tool.server, tool.remote_name or name) for name, tool in registry.tools.items()}
    problems = [Problem(("servers", server), str(answer)) for server, answer in answers.items() if server not in served]
    for name in tools:
        server, remote_name = wanted[name]
        if server in served and remote_name not in served[server]:
            hint = did_you_mean(remote_name, served[server]) or " Correct its remote_name, or set `active: false`."
            problems.append(Problem(("tools", name, "remote_name"), f"{server} serves no tool {remote_name}.{hint}"))
    if problems:
        raise PolicyError(problems)
    used = set(wanted.values())
    return Lock(
        servers={s: {n: found[n] for n in sorted(found) if (s, n) in used} for s, found in served.items()},
        instructions={
            s: pinnable(a.instructions) for s, a in answers.items() if not isinstance(a, Refused) and a.instructions
        },
    )


def _without_errors(draft: Draft, *, locked: Collection[str] = ()) -> Draft:
    problems = draft.problems(current_policy().snapshot, locked=locked)
    if errors := [problem for problem in problems if not problem.warning]:
        raise PolicyError(errors)
    return draft


@contextmanager
def _located(file: PolicyFile) -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        raise PolicyError(file.locate(error.problems)) from None


def _about(registry: Registry, warnings: list[Problem]) -> list[Problem]:
    """Not those about what the file omits."""
    return [w for w in warnings if len(w.place) < 2 or w.place[1] in getattr(registry, str(w.place[0]), w.place)]


def _summary(path: Path) -> str:
    return f"{APPLIED}{path.name.encode(errors='replace').decode()[:150]}"
