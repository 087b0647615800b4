"""Fixtures for acting while a call is under way."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import anyio
import pytest
from django.db import connections

from gateway.costs.bounded import bounded
from gateway.models import Approval, Hold
from gateway.policy.cel import expressions
from gateway.runtime.sending.servers import Connections


@contextmanager
def paused(install, work, *arguments, **options):
    """Starts some work, and runs the block once that has come to the pause which `install` has put in its way."""
    reached, resumed = threading.Event(), threading.Event()
    install(lambda: (reached.set(), resumed.wait()))
    with ThreadPoolExecutor(1) as threads:
        try:
            outcome = threads.submit(work, *arguments, **options)
            assert reached.wait(30)
            yield outcome
        finally:
            resumed.set()
            threads.submit(connections.close_all)


@pytest.fixture
def while_target_is_read(monkeypatch):
    """Pauses once a target has been read, and before the gateway has the answer."""

    def install(pause):
        send = Connections.send

        async def slow_send(self, policy, permit, *more, **named):
            result = await send(self, policy, permit, *more, **named)
            await anyio.to_thread.run_sync(pause)
            return result

        monkeypatch.setattr(Connections, "send", slow_send)

    return partial(paused, install)


@pytest.fixture
def while_worked_out(monkeypatch):
    """Pauses while the child's first answer to an expression is on its way back."""

    def install(pause):
        def slowly(*work):
            answer = bounded(*work)
            pause()
            return answer

        monkeypatch.setattr(expressions, "bounded", slowly)

    return partial(paused, install)


@pytest.fixture
def meanwhile(site):
    with ThreadPoolExecutor(8) as threads:
        yield threads.submit
        # Whatever is still held would keep its thread.
        Hold.objects.all().delete()
        for approval in Approval.objects.filter(state="waiting"):
            site.vote(approval.id, site.user(f"closer-{approval.id}", "approvers"), approve=False)
