import warnings

import pytest

from tests.notifications.office import Office
from tests.notifications.receivers import mail_server, web_server


@pytest.fixture
def office(site, settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    # Apprise imports it while loading its plugins.
    warnings.filterwarnings("ignore", "'imghdr' is deprecated")
    return Office(site, settings)


@pytest.fixture
def mailbox():
    with mail_server() as mailbox:
        mailbox.url = f"smtp://127.0.0.1:{mailbox.port}"
        yield mailbox


@pytest.fixture
def web():
    with web_server() as server:
        yield server


@pytest.fixture
def writer(site):
    site.apply(tools={"remove": {"approvers": "owners", "quorum": 2}})
    return site.caller("writer")
