import time
from types import SimpleNamespace

import pytest

from gateway.registry.servers import refreshing, sign_in
from gateway.upstreams.http import bearer
from gateway.upstreams.oauth import client
from tests.registry.servers.sign_in.desk import Desk
from tests.servers.hosted import hosting


@pytest.fixture(scope="package")
def _hosted():
    with hosting() as hosted:
        yield hosted


@pytest.fixture
def hosted(_hosted):
    _hosted.reset()
    return _hosted


@pytest.fixture
def desk(site, hosted):
    desk = Desk(site, hosted)
    desk.apply(tools=())
    return desk


@pytest.fixture
def clock(monkeypatch):
    """The time by which tokens and sign-ins expire. Add seconds to `ahead`."""
    clock = SimpleNamespace(ahead=0, monotonic=time.monotonic, sleep=time.sleep)
    clock.time = lambda: time.time() + clock.ahead
    for module in (bearer, client, sign_in, refreshing):
        monkeypatch.setattr(module, "time", clock)
    return clock
