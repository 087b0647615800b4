"""A server's instructions, on its page."""

from collections.abc import Iterable
from typing import Any

from django.http import HttpRequest

from gateway.admin.base.showing import block, diff
from gateway.models import Server
from gateway.refusals import Refused
from gateway.registry.servers.instructions import accept_instructions, instructions_of


def page_context(server: str) -> dict[str, Any]:
    seen = instructions_of(server)
    context: dict[str, Any] = {"instructions": seen.accepted and block(seen.accepted)}
    if seen.offered is not None:
        context |= {"instructions_diff": diff(seen.accepted, seen.offered), "instructions_seen": seen.fingerprint}
    return context


def accept(request: HttpRequest, servers: Iterable[Server]) -> None:
    for server in servers:
        if (seen := request.POST.get(f"seen-{server.pk}")) is None:
            raise Refused(f"Open {server} to read its instructions, and accept them there.")
        accept_instructions(server.name, seen)
