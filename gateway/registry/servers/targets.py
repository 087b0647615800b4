"""From a registered server to a connection with it."""

import asyncio
import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

from django.conf import settings

from gateway.models import ServerGrant
from gateway.models.sealing import SealError, unseal
from gateway.policy.written.specs import TOKEN, ServerSpec, Snapshot
from gateway.refusals import Refused
from gateway.registry.servers.data_folder import folder_fault
from gateway.registry.servers.grants import grant_named_in
from gateway.registry.servers.personal import connect_link, is_as_given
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
# Many programs refuse to start without a token, and list their tools with any.
_NO_TOKEN = "none-for-listing-tools"


class NotSignedIn(Refused):
    """The server answered 401, and has not been connected by OAuth."""


@dataclass(frozen=True, slots=True)
class OwnCredential:
    """A person's, as one process holds it: a pasted token, or a sign-in's."""

    grant: str
    token: str = field(default="", repr=False)
    bearer: Bearer | None = None


def target_of(name: str, spec: ServerSpec, sealed: str) -> Target:
    """Raises `Refused` if the server cannot be started as its settings stand.

    For a server with `credentials: person` it is the one that lists the tools. Calls go to `own_target`.
    """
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
    listing = _filled(spec, spec.listing_token.strip() or _NO_TOKEN)
    headers = {header: listing.get(header, value) for header, value in spec.headers.items()}
    if not spec.listing_token:
        headers = {header: value for header, value in headers.items() if header not in listing}
    for header, value in (spec.headers | headers).items():
        # The HTTP library's own complaint would quote the value.
        if not _HEADER.fullmatch(f"{header}:{value.strip()}"):
            raise Refused(f"Server {name} has a header, {header!r}, with a line break or a character outside ASCII.")
    grant = grant_named_in(sealed)
    return Target(
        name=name,
        command=spec.command,
        env=spec.env | listing if spec.command else {},
        pinned_files=spec.pinned_files,
        url=spec.url,
        headers={header: value.strip() for header, value in headers.items()},
        timeout=spec.timeout,
        secrets=tuple(sorted(secrets)),
        max_result_bytes=settings.GOVSITE_MAX_RESULT_BYTES,
        bearer=Bearer(grant, partial(fetch_access, grant)) if grant else None,
        cwd=cwd,
        start_timeout=spec.longest_start,
        calls_await_start=bool(spec.start_timeout or spec.separate or spec.credentials),
        max_timeout=spec.longest_call,
        separate=spec.separate or spec.credentials or "",
        max_instances=settings.GOVSITE_MAX_INSTANCES,
        idle_seconds=settings.GOVSITE_IDLE_SECONDS,
        lists_only=bool(spec.credentials),
    )


def own_credential(snapshot: Snapshot, server: str, grant_id: str) -> OwnCredential | None:
    """None if the grant is gone, or is no person's at this server."""
    grant = ServerGrant.objects.filter(id=grant_id).first()
    if grant is None or not is_as_given(snapshot, server, grant):
        return None
    tokens = unseal(grant.tokens)
    if grant.client:
        return OwnCredential(grant.id, bearer=Bearer(grant.id, partial(fetch_access, grant.id, owner=tokens["owner"])))
    return OwnCredential(grant.id, token=tokens["access"])


def own_target(listing: Target, spec: ServerSpec, own: OwnCredential) -> Target:
    """The person's credential takes the place of the one for listing, wherever that stood."""
    filled = _filled(spec, own.token)
    return replace(
        listing,
        env={**listing.env, **filled} if spec.command else {},
        headers={**listing.headers, **filled} if spec.url else {},
        bearer=own.bearer,
        secrets=(*listing.hidden, own.token) if own.token else listing.hidden,
        lists_only=False,
        grant=own.grant,
        connect_at=connect_link(listing.name),
    )


def _filled(spec: ServerSpec, token: str) -> dict[str, str]:
    return {name: value.replace(TOKEN, token) for name, value in spec.token_places.items()}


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
