"""Fixtures for acting while a call is under way."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import anyio
import pytest

from gateway.models import Approval, Hold
from gateway.runtime.sending.servers import Connections


@pytest.fixture
def while_target_is_read(monkeypatch):
    """Starts some work, and runs the block once that has read a target and before the gateway has the answer."""

    @contextmanager
    def during(work, *arguments, **options):
        reading, resumed, send = threading.Event(), threading.Event(), Connections.send

        async def slow_send(self, policy, permit, *more, **named):
            result = await send(self, policy, permit, *more, **named)
            reading.set()
            await anyio.to_thread.run_sync(resumed.wait)
            return result

        monkeypatch.setattr(Connections, "send", slow_send)
        with ThreadPoolExecutor() as threads:
            try:
                outcome = threads.submit(work, *arguments, **options)
                assert reading.wait(30)
                yield outcome
            finally:
                resumed.set()

    return during


@pytest.fixture
def meanwhile(site):
    with ThreadPoolExecutor(8) as threads:
        yield threads.submit
        # Whatever is still held would keep its thread.
        Hold.objects.all().delete()
        for approval in Approval.objects.filter(state="waiting"):
            site.vote(approval.id, site.user(f"closer-{approval.id}", "approvers"), approve=False)
