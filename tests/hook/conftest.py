import pytest

from tests.hook.rig import KEY, canned


@pytest.fixture(scope="module")
def _server():
    with canned() as server:
        yield server


@pytest.fixture
def gateway(_server, monkeypatch):
    """A server that says what the test tells it to, at GOVSITE_URL."""
    _server.reset()
    monkeypatch.setenv("GOVSITE_URL", _server.url)
    monkeypatch.setenv("GOVSITE_KEY", KEY)
    return _server
