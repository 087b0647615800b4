"""From a registered server to a connection with it."""

import asyncio
import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.conf import settings

from gateway.models.sealing import SealError
from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused
from gateway.registry.servers.data_folder import folder_fault
from gateway.registry.servers.grants import grant_named_in
from gateway.registry.servers.refreshing import fetch_access
from gateway.registry.servers.secrets import reveal
from gateway.upstreams.discovery import discover
from gateway.upstreams.faults import Unauthorized, UpstreamFault
from gateway.upstreams.http.bearer import Bearer
from gateway.upstreams.secrets.ordinary_words import texts_to_hide
from gateway.upstreams.secrets.redaction import redact
from gateway.upstreams.target import Target
from gateway.upstreams.tools.catalog import Listing

DISCOVERIES_AT_ONCE = 8

_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[\t -~]*", re.ASCII)


class NotSignedIn(Refused):
    """The server answered 401, and has not been connected by OAuth."""


def target_of(name: str, spec: ServerSpec, sealed: str) -> Target:
    """Raises `Refused` if the server cannot be started as its settings stand."""
    if spec.client:
        raise Refused(f"Server {name} stands for a client's own tools, so there is nothing to connect to.")
    try:
        spec, filled = reveal(name, spec, sealed)
    except SealError as error:
        raise Refused(f"Server {name}: {error}") from None
    secrets = texts_to_hide([("", spec.url), *filled])
    # The folder that is checked is the one that is used, wherever a link comes to point.
    cwd = spec.cwd and os.path.realpath(spec.cwd)
    if fault := folder_fault(spec.command, cwd):
        raise Refused(redact(f"Server {name} is refused. {fault}", secrets))
    for header, value in spec.headers.items():
        # The HTTP library's own complaint would quote the value.
        if not _HEADER.fullmatch(f"{header}:{value.strip()}"):
            raise Refused(f"Server {name} has a header, {header!r}, with a line break or a character outside ASCII.")
    grant = grant_named_in(sealed)
    return Target(
        name=name,
        command=spec.command,
        env=spec.env,
        pinned_files=spec.pinned_files,
        url=spec.url,
        headers={header: value.strip() for header, value in spec.headers.items()},
        timeout=spec.timeout,
        secrets=tuple(sorted(secrets)),
        max_result_bytes=settings.GOVSITE_MAX_RESULT_BYTES,
        bearer=Bearer(grant, partial(fetch_access, grant)) if grant else None,
        cwd=cwd,
        start_timeout=spec.longest_start,
        calls_await_start=bool(spec.start_timeout or spec.separate),
        max_timeout=spec.longest_call,
        separate=spec.separate or "",
        max_instances=settings.GOVSITE_MAX_INSTANCES,
        idle_seconds=settings.GOVSITE_IDLE_SECONDS,
    )


def discover_now(name: str, spec: ServerSpec, sealed: str) -> Listing:
    """The server's tools. Raises `Refused`, with the end of its stderr, if it does not list them."""
    found = discover_each({name: (spec, sealed)})[name]
    if isinstance(found, Refused):
        raise found
    return found


def discover_each(servers: Mapping[str, tuple[ServerSpec, str]]) -> dict[str, Listing | Refused]:
    """Ask several servers side by side. Each has a thread, so the caller's may be running an event loop."""

    def ask(name: str) -> Listing | Refused:
        try:
            return asyncio.run(discover(target_of(name, *servers[name])))
        except Unauthorized as fault:
            return NotSignedIn(str(fault))
        except (Refused, UpstreamFault) as fault:
            return Refused(str(fault))

    with ThreadPoolExecutor(DISCOVERIES_AT_ONCE) as threads:
        return dict(zip(servers, threads.map(ask, servers), strict=True))
