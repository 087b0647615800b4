"""A server's instructions. What it gives now is only noted, and reaches no agent until an admin accepts it."""

from dataclasses import dataclass

from gateway.audit.log import locked_log
from gateway.models import Server
from gateway.policy.instructions import pinnable
from gateway.policy.values import digest
from gateway.refusals import NotFound, Refused
from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy


@dataclass(frozen=True, slots=True)
class Instructions:
    accepted: str
    # What the server gives now, if that differs. It is empty if the server has stopped giving any.
    offered: str | None

    @property
    def fingerprint(self) -> str:
        return digest(self.offered)[:32]


def instructions_of(server: str) -> Instructions:
    snapshot = current_policy().snapshot
    if server not in snapshot.servers:
        raise NotFound(f"There is no server named {server}. Servers: {', '.join(snapshot.servers) or 'none yet'}.")
    accepted, served = snapshot.instructions.get(server, ""), _served(server)
    return Instructions(accepted, None if served == accepted else served)


def record_instructions(server: str, given: str) -> None:
    text = pinnable(given)
    served = None if text == current_policy().snapshot.instructions.get(server, "") else text
    if served != _served(server):
        with locked_log():
            Server.objects.filter(name=server).update(served_instructions=served)


def accept_instructions(server: str, fingerprint: str, *, actor: str = "admin") -> None:
    """Pin what the server gives now, if that is what the person saw. Inside a governed change, its actor counts."""
    with governed_change(actor) as change:
        seen = instructions_of(server)
        if seen.offered is None:
            raise NotFound(f"The instructions of {server} have no change to accept.")
        if seen.fingerprint != fingerprint:
            raise Refused(f"The instructions of {server} are not those that you saw. Read them again.")
        Server.objects.filter(name=server).update(instructions=pinnable(seen.offered), served_instructions=None)
        change.adopted.add(("instructions", server))
        change.summary = f"Accept the instructions of {server}"


def _served(server: str) -> str | None:
    return Server.objects.filter(name=server).values_list("served_instructions", flat=True).first()
