"""Clients that stay connected to hear of changes. Each costs a connection, and no call does any work for them."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

from django.conf import settings
from django.utils import timezone

from gateway.audit.writer import Store
from gateway.identity.principals import Principal, principal_of, run_principal, token_principal
from gateway.identity.tokens import stored_token
from gateway.models import Run
from gateway.policy.compiled import Policy
from gateway.runtime.calls.pipeline import Overloaded

# One key may have as many as there may be calls in flight, and so cannot take all the room.
LISTENERS_PER_CALL = 4
_NEVER = datetime.max.replace(tzinfo=UTC)


class Listeners:
    def __init__(self) -> None:
        # Each listener's alarm, and the run whose key it has, if any.
        self._runs: dict[asyncio.Event, str] = {}
        self._by_key: Counter[str] = Counter()
        self.stopping = False

    @contextmanager
    def joined(self, principal: Principal) -> Iterator[asyncio.Event]:
        """An event that is set whenever the client's lists or its key may have changed. Raises `Overloaded`."""
        most, key = settings.GOVSITE_MAX_CALLS_IN_FLIGHT, principal.key or principal.run
        if self.stopping:
            raise Overloaded("The gateway is stopping. Try again shortly.")
        if len(self._runs) >= LISTENERS_PER_CALL * most or self._by_key[key] >= most:
            raise Overloaded(
                "Too many clients are listening for changes (GOVSITE_MAX_CALLS_IN_FLIGHT). Try again later."
            )
        woken = asyncio.Event()
        self._runs[woken] = principal.run
        self._by_key[key] += 1
        try:
            yield woken
        finally:
            del self._runs[woken]
            self._by_key[key] -= 1
            if not self._by_key[key]:
                del self._by_key[key]

    def wake(self, runs: Collection[str] | None = None) -> None:
        """All, or those with the key of one of these runs."""
        for woken, run in self._runs.items():
            if runs is None or run in runs:
                woken.set()

    def stop(self) -> None:
        self.stopping = True
        self.wake()


async def good_until(store: Store, policy: Policy, principal: Principal) -> datetime | None:
    """When the key or token runs out, or None if it has ended already."""
    key_id, own_end = principal.key, None
    if principal.run:
        run = await store.read(Run.objects.filter(id=principal.run).first)
        if run is None or not run_principal(policy, run, timezone.now()):
            return None
        key_id, own_end = run.key, run.key_expires_at
    elif principal.audience:
        token = await store.read(partial(stored_token, principal.digest))
        if token is None or not token_principal(policy, token, key_id, principal.audience, timezone.now()):
            return None
        own_end = token.expires_at
    elif not principal_of(policy, principal.digest, timezone.now()):
        return None
    key = policy.snapshot.keys.get(key_id)
    return min(own_end or _NEVER, (key.expires_at if key else None) or _NEVER)
