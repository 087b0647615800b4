"""Adding a client's own tools to the policy in force, for one agent and one folder."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from pydantic import ValidationError

from gateway.identity.keys import create_key
from gateway.models import PolicyVersion
from gateway.policy.compiled import Policy
from gateway.policy.controls.credentials import Autonomy, Mode
from gateway.policy.hooks.names import server_of
from gateway.policy.problems import PolicyError, Problem, problems_in
from gateway.policy.written.specs import DEFAULT_APPROVERS, AgentSpec, Registry, Snapshot
from gateway.refusals import Refused
from gateway.registry.applying import APPLIED
from gateway.registry.changes import Change, make_change
from gateway.registry.in_force import policy_at
from gateway.registry.row_writing import write_items
from gateway.setup.first_policy import HOLD_SECONDS
from gateway.setup.starter_rules import after_untrusted, folders_list, starter_policy
from gateway.upstreams.tools.proposals import UNTRUSTED

# It leaves room, within a name's 64 characters, for the client and a rule.
_LONGEST_STEM = 24
_AFTER_THE_WEB = "_ask_after_the_web"
# On a shared gateway, the developer's is not the one that runs this.
_HOME = re.compile(r"/(home|Users)(/[^/]+)?")


@dataclass
class Hooked:
    # A sentence for each.
    changes: list[str] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    key: str = ""
    hold: float = 0
    # The name of the policy file that was last applied, if any.
    file: str = ""


def add_hooks(client: str, agent: str, folder: str, *, actor: str, person: User | None = None) -> Hooked:
    """All or nothing. Once the agent has the client's tools, it adds only the folder and a key."""
    try:
        Registry.model_validate({"agents": {agent: {}}})
    except ValidationError as error:
        raise PolicyError(problems_in(error)) from None
    if Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(settings.GOVSITE_HOME)):
        raise Refused(f"{folder} lies in Govsite's data folder. Name the project's own folder.")
    if _HOME.fullmatch(folder):
        raise Refused(f"{folder} holds more than a project. Name the project's own folder.")

    def write(change: Change) -> Hooked:
        hooked, policy = Hooked(), policy_at(change.log.head)
        spec = policy.snapshot.agents.get(agent)
        if spec and (fault := _unfit(spec)):
            raise Refused(f"The agent {agent} {fault}. Change that in the policy, or name a new agent.")
        if server := server_of(policy, agent, client):
            added = _with_folder(policy, agent, server, folder, hooked.changes)
        else:
            added = _with_client(policy.snapshot, client, agent, folder, hooked.changes)
        change.adopted |= write_items(added)
        _, hooked.key = create_key(agent, actor=actor, person=person, label=f"{client} hook")
        hooked.hold = spec.hold if spec else HOLD_SECONDS
        return hooked

    change, hooked = make_change(actor, f"Add the hooks of {client} for {agent}", write, from_host_file=True)
    applied = PolicyVersion.objects.filter(summary__startswith=APPLIED).order_by("-version").first()
    hooked.file = applied.summary.removeprefix(APPLIED) if applied else ""
    hooked.warnings = [each for each in change.warnings if each.place[:2] in change.adopted]
    return hooked


def _unfit(agent: AgentSpec) -> str:
    if not agent.active:
        return "is switched off"
    if not agent.autonomy.covers(Mode.WRITE.least_autonomy):
        return f"has the autonomy {agent.autonomy}, and a shell or an editor needs {Mode.WRITE.least_autonomy}"
    return f"has clearance {agent.clearance}, and these tools are tier 3" if agent.clearance < 3 else ""


def _with_folder(policy: Policy, agent: str, server: str, folder: str, changes: list[str]) -> Registry:
    snapshot, name = policy.snapshot, folders_list(server)
    if not snapshot.servers[server].active:
        raise Refused(f"The server {server} is switched off. Switch it on in the policy, or name a new agent.")
    if name not in snapshot.lists:
        raise Refused(f"The policy has no list {name} to add the folder to. Edit the read_when of {server}'s tools.")
    if folder in snapshot.lists[name]:
        return Registry()
    scopes = {scope for tool in policy.tools.values() if tool.spec.server == server for scope in tool.scopes}
    if others := [other for other, held in policy.agents.items() if other != agent and held.scopes & scopes]:
        raise Refused(
            f"{others[0]} uses {server} too, and would get the folder. To share it, add it to the list {name}."
        )
    changes.append(f"Added {folder} to the list {name}. Reads inside it run at once.")
    return Registry(lists={name: (*snapshot.lists[name], folder)})


def _with_client(snapshot: Snapshot, client: str, agent: str, folder: str, changes: list[str]) -> Registry:
    new = next(each for each in _namings(client, agent, folder) if _is_free(snapshot, each))
    (server,), scopes = new.servers, sorted({scope for tool in new.tools.values() for scope in tool.scopes})
    if old := snapshot.agents.get(agent):
        _refuse_allow_rules(snapshot, agent, new)
        spec = old.model_copy(update={"scopes": tuple(sorted({*old.scopes, *scopes}))})
        changes.append(f"Gave the agent {agent} the scopes {' and '.join(scopes)}.")
    else:
        spec = AgentSpec(autonomy=Autonomy.PROPOSE, scopes=tuple(scopes), used_by=(DEFAULT_APPROVERS,))
        spec = spec.model_copy(update={"hold": HOLD_SECONDS})
        changes.append(f"Made the agent {agent}. Its writes wait for a member of the group {DEFAULT_APPROVERS}.")
    rules = dict(new.rules)
    if any(UNTRUSTED in tool.labels for tool in new.tools.values()) and not _asks_after_the_web(snapshot, agent):
        rules[server + _AFTER_THE_WEB] = after_untrusted(agent)
    changes.append(f"Added the server {server}, with {len(new.tools)} tools. Reads inside {folder} run at once.")
    changes.append(f"Added the rules {', '.join(rules)}.")
    return new.model_copy(update={"agents": {agent: spec}, "rules": rules})


def _asks_after_the_web(snapshot: Snapshot, agent: str) -> bool:
    """One rule serves all of an agent's clients. It stays as an admin left it, unless it went off with its server."""
    rules = (snapshot.rules.get(name + _AFTER_THE_WEB) for name, server in snapshot.servers.items() if server.active)
    return any(rule and rule.agents == (agent,) for rule in rules)


def _namings(client: str, agent: str, folder: str) -> Iterator[Registry]:
    """The plainest first."""
    stem, data = _stem(agent), list(_data_folder())
    server = f"{stem}_{_stem(client)}"
    for name, prefix in chain([(server, stem), (server, server)], ((f"{server}_{n}",) * 2 for n in count(2))):
        yield starter_policy(client, name, prefix, folder, data)


def _stem(name: str) -> str:
    """Fit for a scope, a tool and a list alike."""
    stem = re.sub(r"[^a-z0-9]+", "_", name.lower())[:_LONGEST_STEM].strip("_")
    return stem if re.match(r"(?!govsite)[a-z]", stem) else f"agent_{stem}".rstrip("_")


def _is_free(snapshot: Snapshot, new: Registry) -> bool:
    scopes = {scope for tool in snapshot.tools.values() for scope in tool.scopes}
    scopes.update(scope for agent in snapshot.agents.values() for scope in agent.scopes)
    named = any(items.keys() & getattr(snapshot, section).keys() for section, items in new)
    return not named and not any(scopes.intersection(tool.scopes) for tool in new.tools.values())


def _refuse_allow_rules(snapshot: Snapshot, agent: str, new: Registry) -> None:
    """Whoever wrote a rule for all of an agent's tools did not have a shell in mind."""
    for name, rule in snapshot.rules.items() if snapshot.agents[agent].autonomy is Autonomy.ACT else ():
        covered = (rule.covers_tool(tool, spec.tags, spec.server) for tool, spec in new.tools.items())
        if rule.active and rule.then == "allow" and rule.covers_agent(agent) and any(covered):
            raise Refused(
                f"The rule {name} would let {agent} use the client's tools unattended. "
                "Have that rule name its tools, or name a new agent."
            )


def _data_folder() -> Iterator[str]:
    """As a command may name it: in full, or after a ~ or a $HOME."""
    for path in dict.fromkeys((Path(settings.GOVSITE_HOME), Path(os.path.realpath(settings.GOVSITE_HOME)))):
        yield str(path)
        if Path.home() in path.parents:
            yield from (f"{home}/{path.relative_to(Path.home())}" for home in ("~", "HOME", "HOME}"))
