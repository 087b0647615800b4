"""Faults in what a rule, precondition or budget says that it covers."""

from collections.abc import Iterator

from gateway.policy.check.covered import Covered
from gateway.policy.check.expressions import Vocabulary, advice
from gateway.policy.compiled import Policy
from gateway.policy.controls.coverage import Coverage
from gateway.policy.controls.credentials import Autonomy, Mode
from gateway.policy.problems import Place, Problem, some_of
from gateway.policy.written.globs import is_glob, selects
from gateway.policy.written.specs import GuardSpec, Registry, RuleSpec, Snapshot


def unknown_names(
    place: Place, spec: GuardSpec, snapshot: Snapshot, vocabulary: Vocabulary, coverage: Coverage
) -> Iterator[Problem]:
    """What is switched off counts, so switching off breaks no guard."""
    for field, fault, known in (
        ("tools", "There is no tool named", snapshot.tools),
        ("servers", "There is no server named", vocabulary.servers),
        ("tags", "No tool has the tag", vocabulary.tags),
        ("agents", "There is no agent named", snapshot.agents),
    ):
        for name in getattr(spec, field):
            if name in known:
                continue
            if not is_glob(name):
                yield Problem((*place, field), f"{fault} {name}. {advice(name, known)}")
            elif not (coverage.named_by(name) if field == "tools" else any(selects((name,), each) for each in known)):
                yield Problem((*place, field), f"{name} matches none of the {field}. {advice(name, known)}")


def servers_with_resources(spec: GuardSpec, snapshot: Snapshot) -> list[str]:
    """Those that it selects, and whose resources or prompts it therefore covers."""
    servers = snapshot.servers.items() if spec.servers else ()
    return [name for name, server in servers if server.active and server.resource_specs and selects(spec.servers, name)]


def idleness(place: Place, spec: GuardSpec, policy: Policy, covered: Covered, coverage: Coverage) -> Iterator[Problem]:
    """Only warnings, since switching a tool or an agent off can cause each of them."""

    def warning(field: str, message: str) -> Problem:
        return Problem((*place, field), message, warning=True)

    servers = covered.servers.union(servers_with_resources(spec, policy.snapshot))
    if not servers:
        yield warning(
            "servers" if spec.servers and not spec.tools else "tools", "It covers no tool that is switched on."
        )
        return
    for field, selector in spec.open_selectors:
        names = (name for name in coverage.named_by(selector) if policy.tools[name].active)
        if not any(selects((selector,), name) for name in (names if field == "tools" else servers)):
            yield warning(field, f"{selector} covers no tool that is switched on.")
    agents = [policy.agents[n] for n in spec.agents if n in policy.agents] if spec.agents else policy.agents.values()
    if spec.agents and not agents:
        yield warning("agents", "It covers no agent that is switched on.")
    elif isinstance(spec, RuleSpec) and spec.then == "allow":
        if not (writes := covered.scopes_of_writes):
            yield warning("then", "An allow rule matters only for a write below tier 4, and this one covers none.")
        elif not any(a.autonomy is Autonomy.ACT and scopes <= a.scopes for a in agents for scopes in writes):
            yield warning(
                "then", "No agent that it covers has autonomy act and the tool's scopes, so it allows nothing."
            )


def newly_allowed(old: Registry, new: Registry) -> Iterator[Problem]:
    """Whoever wrote an allow rule with a glob or a server did not see the tools that came after it."""
    rules = {
        name: rule
        for name, rule in new.rules.items()
        if rule.active and rule.then == "allow" and rule.open_selectors and name in old.rules
    }
    for name, tool in new.tools.items() if rules else ():
        was = old.tools.get(name)
        if tool.active and tool.mode is Mode.WRITE and not (was and was.active and was.mode is Mode.WRITE):
            covering = [
                rule_name
                for rule_name, rule in rules.items()
                if name not in rule.tools and rule.covers_tool(name, (), tool.server)
            ]
            if covering:
                message = f"It can now run unattended, since a glob or server in rule {some_of(covering)} matches it."
                yield Problem(("tools", name), message, warning=True)
