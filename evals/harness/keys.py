"""The keys that a case's calls are made with: an agent's own, its task run's, and people's consents."""

from contextlib import suppress
from functools import partial
from unittest.mock import patch

from django.conf import settings

from evals.cases.format import Case, Step
from evals.harness import memory
from evals.harness.oracle import expected_tools
from evals.harness.people import VIA
from gateway.identity import keys
from gateway.identity.consents import give_consent
from gateway.identity.principals import Principal
from gateway.models import Agent, Server
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import Snapshot
from gateway.refusals import NotPermitted, Refused
from gateway.registry.in_force import current_policy
from gateway.registry.servers.personal import connections_of, end_connections, keep, owner_of
from gateway.runtime.gateway import Gateway
from gateway.runtime.runs.task_runs import LONGEST_LIFETIME, start_run


class Keys:
    def __init__(self, gateway: Gateway, case: Case) -> None:
        self._gateway, self._case = gateway, case
        # By agent, and by the person in whose name it calls, if any. An agent's own key is not among them.
        self._secrets: dict[tuple[str, str], str] = {}
        self._launcher_key = ""
        self._disconnected: set[str] = set()

    async def principal(self, agent: str, person: str = "") -> Principal | None:
        """A person consents at the first call in their name, and not again once that is revoked."""
        if person and (agent, person) not in self._secrets:
            with suppress(NotPermitted):
                self._secrets[agent, person] = await self._gateway.store.read(partial(_consent, agent, person))
        personal = any(spec.credentials for spec in self._gateway.policy.snapshot.servers.values())
        principal = await self._authenticate(agent, person)
        if personal and principal and principal.person and principal.person not in self._disconnected:
            await self._gateway.store.read(partial(_connect, principal.person))
        return principal

    async def start_task_run(self, snapshot: Snapshot) -> None:
        case, run = self._case, self._gateway.store.read
        if case.as_ or any(step.revoke == "key" for step in case.steps):
            # A run has its person from the launcher key that started it, and its own key ends with that one.
            self._launcher_key = await run(partial(_launcher_key, case.agent, self._named(case.as_)))
        # A tool that the agent cannot reach is for the calls to find out, as it would be under a changed policy.
        reach = expected_tools(snapshot, case.agent, settings.GOVSITE_FORBIDDEN_SCOPES, case.tools)
        tools = None if case.tools is None else reach
        options: JsonObject = {"tools": tools, "review": case.review or "each", "lifetime": LONGEST_LIFETIME}
        start = partial(start_run, case.agent, launcher=VIA, launcher_key=self._launcher_key, **options)
        _, self._secrets[case.agent, ""] = await run(start)

    async def revoke(self, step: Step) -> JsonObject:
        agent, person = step.agent or self._case.agent, self.person_of(step)
        if (principal := await self._authenticate(agent, person)) is None:
            raise Refused(f"{person} has no consent for {agent}." if person else f"{agent} has no key in force.")
        await self._gateway.store.read(partial(keys.revoke_key, principal.key or self._launcher_key, actor=VIA))
        return {}

    async def disconnect(self, step: Step) -> JsonObject:
        """Until then, a person has connected each server that takes their own credential."""
        self._disconnected.add(person := self.person_of(step))
        await self._gateway.store.write(partial(end_connections, has_left=lambda name: name == person))
        return {}

    def person_of(self, step: Step) -> str:
        """Whose consent the step uses, if anyone's."""
        case = self._case
        usual = None if case.in_task_run or step.agent not in (None, case.agent) else case.as_
        return self._named(step.as_ or usual, step.person)

    def _named(self, as_: str | None, number: int | None = None) -> str:
        return "" if as_ is None else as_ if as_ in self._case.people else memory.member(as_, number or 1)

    async def _authenticate(self, agent: str, person: str) -> Principal | None:
        secret = self._secrets.get((agent, person), "" if person else memory.secret_of(agent))
        return await self._gateway.authenticate(secret)


def _consent(agent: str, person: str) -> str:
    """Its secret. A real client holds OAuth tokens in its place, whose tables the sandbox does without."""
    Agent.objects.get_or_create(name=agent)
    secret = keys.new_secret(keys.AGENT_KEY_PREFIX)
    with patch.object(keys, "new_secret", return_value=secret):
        give_consent(memory.person(person), agent, client_id=VIA, client_name=VIA, destination=VIA)
    return secret


def _connect(person: str) -> None:
    """With no token, as a scripted server needs none."""
    policy, user = current_policy(), memory.person(person)
    for connection in connections_of(policy, user):
        if connection.grant is None:
            Server.objects.get_or_create(name=connection.server)
            keep(user, connection.server, {"owner": owner_of(policy.snapshot, connection.server, user.pk, person)})


def _launcher_key(agent: str, person: str) -> str:
    Agent.objects.get_or_create(name=agent)
    key, _ = keys.create_key(agent, actor=VIA, launcher=True, person=memory.person(person) if person else None)
    return key.id
