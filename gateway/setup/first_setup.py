"""From a client's servers to a first policy, an approver and a key, all or nothing."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from pydantic import ValidationError

from gateway.audit.log import locked_log
from gateway.identity.keys import create_key
from gateway.identity.people import add_person
from gateway.policy.file.lock import Lock
from gateway.policy.instructions import pinnable
from gateway.policy.problems import PolicyError, problems_in
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import DEFAULT_APPROVERS, Registry, ServerSpec
from gateway.refusals import Refused
from gateway.registry.applying import apply_file
from gateway.registry.in_force import current_policy, policy_at
from gateway.registry.policy_files import lock_path
from gateway.setup.first_policy import first_policy
from gateway.setup.first_start import FirstStart
from gateway.setup.importing import import_servers
from gateway.setup.proposing import OFF as OFF
from gateway.setup.proposing import Proposal, propose_tools


def check_start(servers: Mapping[str, ServerSpec], agent: str, path: Path) -> None:
    """Applying a file switches off what it omits, so there must be nothing that this one would omit."""
    snapshot = current_policy().snapshot
    if snapshot.agents or snapshot.servers.keys() - servers.keys() or any(t.active for t in snapshot.tools.values()):
        raise Refused(
            f"Govsite is already set up in {settings.GOVSITE_HOME}, and init would replace that. Add servers with "
            "`govsite servers import`, or set GOVSITE_HOME to a new folder."
        )
    for taken in (path, lock_path(path)):
        if taken.exists() or taken.is_symlink():
            raise Refused(f"{taken} exists, and is never overwritten. Name another file with --policy.")
    try:
        Registry.model_validate({"agents": {agent: {}}})
    except ValidationError as error:
        raise PolicyError(problems_in(error)) from None


def propose(servers: Mapping[str, ServerSpec]) -> dict[str, Proposal]:
    """Ask every server for its tools, and name them. Nothing is stored."""
    start = FirstStart(servers)
    list(start.run())
    if start.failures:
        raise start.refusal()
    return propose_tools(start.listed)


def set_up(
    servers: Mapping[str, ServerSpec],
    proposals: Mapping[str, Proposal],
    *,
    path: Path,
    agent: str,
    user: str,
    password: str,
    actor: str,
    recommended: bool = False,
    instructions: Mapping[str, str] | None = None,
) -> tuple[User, str]:
    """The approver, and the agent's key. Only an installation's first user is made an admin."""
    with ExitStack() as undo:
        # One transaction, in which each step is a policy version that the next one builds on.
        with locked_log() as log:
            check_start(servers, agent, path)
            first = not User.objects.exists()
            person = add_person(user, password, actor=actor, groups=[DEFAULT_APPROVERS], admin=first)
            import_servers(servers, actor=actor)
            stored = policy_at(log.head).snapshot.servers
            text = first_policy({name: stored[name] for name in servers}, proposals, agent, recommended=recommended)
            _create(path, text, undo)
            # So that what is pinned is what the person confirmed, whatever a server says when asked again.
            _create(lock_path(path), _lock(proposals, instructions or {}).text(), undo)
            apply_file(path, actor=actor)
            _, key = create_key(agent, actor=actor, label="init")
        undo.pop_all()
    return person, key


def _lock(proposals: Mapping[str, Proposal], instructions: Mapping[str, str]) -> Lock:
    servers: dict[str, dict[str, JsonObject]] = {}
    for proposal in proposals.values():
        servers.setdefault(proposal.server, {})[proposal.definition["name"]] = proposal.definition
    return Lock(servers=servers, instructions={name: pinnable(text) for name, text in instructions.items() if text})


def _create(path: Path, text: str, undo: ExitStack) -> None:
    try:
        with path.open("x", encoding="utf-8", newline="\n") as stream:
            undo.callback(path.unlink)
            stream.write(text)
    except OSError as error:
        raise Refused(f"Cannot write {path}: {error.strerror}. Name another file with --policy.") from None
