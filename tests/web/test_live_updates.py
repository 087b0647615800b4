import json
from socket import create_connection
from urllib.parse import urlsplit

import pytest
from django.conf import settings
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from gateway.audit.log import Kind, locked_log
from gateway.registry.changes import governed_change
from gateway.web import live_updates


@pytest.fixture(autouse=True)
def short_pause(monkeypatch):
    monkeypatch.setattr(live_updates, "PAUSE_SECONDS", 0.01)


def socket_of(site, pages=None, origin=None):
    url, name = site.serve(), settings.SESSION_COOKIE_NAME
    cookie = {"Cookie": f"{name}={pages.cookies[name].value}"} if pages else {}
    return connect(f"ws{url[4:]}/ws/changes/", origin=origin or url, additional_headers=cookie, proxy=None)


def signal(socket):
    return json.loads(socket.recv(timeout=15))


def append(kind, times=1, **fields):
    with locked_log() as log:
        for _ in range(times):
            log.append(kind, **fields)


def test_the_socket_refuses_strangers(site, auditor):
    for pages, origin in [
        (None, None),
        (site.pages(site.user("bystander")), None),
        (site.pages(auditor), "https://example.com"),
    ]:
        with pytest.raises(InvalidStatus, match="403"), socket_of(site, pages, origin):
            pass


def test_a_burst_is_one_signal_that_names_only_topics_of_the_role(site, approver, auditor, writer):
    with socket_of(site, site.pages(approver)) as deciding, socket_of(site, site.pages(auditor)) as reading:
        assert signal(deciding) == {"changed": ["approvals"]}
        assert signal(reading) == {"changed": ["approvals", "log", "registry"]}
        append(Kind.CALL, times=300, agent="reader")
        assert "log" in signal(reading)["changed"]
        writer.call("put", key="a", value="1")
        assert signal(deciding) == {"changed": ["approvals"]}
        assert any("approvals" in signal(reading)["changed"] for _ in range(3))


@pytest.mark.parametrize("ending", ["logout", "leaving the group"])
def test_the_socket_closes_with_its_session_or_role(site, approver, ending):
    pages = site.pages(approver)
    with socket_of(site, pages) as socket:
        signal(socket)
        if ending == "logout":
            pages.logout()
            append(Kind.APPROVAL, approval="apr_synthetic")
        else:
            with governed_change("test"):
                approver.groups.clear()
        with pytest.raises(ConnectionClosed, match=str(live_updates.SIGNED_OUT)):
            signal(socket)


@pytest.mark.parametrize(("host", "origin"), [("other.example", "http://other.example"), ("localhost", None)])
def test_the_socket_needs_a_known_host_and_an_origin(site, auditor, host, origin):
    name = settings.SESSION_COOKIE_NAME
    cookie = {"Cookie": f"{name}={site.pages(auditor).cookies[name].value}"}
    sock = create_connection(("127.0.0.1", urlsplit(site.serve()).port))
    with (
        pytest.raises(InvalidStatus, match="403"),
        connect(f"ws://{host}/ws/changes/", sock=sock, origin=origin, additional_headers=cookie, proxy=None),
    ):
        pass


def test_someone_who_stops_approving_but_keeps_another_role_gets_a_signal(site):
    site.apply(agents={"reader": {"used_by": ["staff"]}})
    user = site.user("ada", "approvers", "staff")
    with socket_of(site, site.pages(user)) as socket:
        signal(socket)
        with governed_change("test"):
            user.groups.remove(user.groups.get(name="approvers"))
        assert signal(socket) == {"changed": ["approvals"]}
