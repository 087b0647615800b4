import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx2
import pytest

from tests.rig.libraries import OPEN, library, read
from tests.rig.serving import eventually


@pytest.fixture
def pool(site):
    site.apply(
        servers={"a": library(site, "a", timeout="20s")},
        tools={name: OPEN | {"server": "a", "mode": "read"} for name in ("hang", "sample")},
        agents={"writer": {"autonomy": "act"}},
        rules=[{"name": "unattended", "tools": ["put"], "when": "true", "then": "allow"}],
    )
    with ThreadPoolExecutor() as pool:
        yield pool


def cancel(caller, request_id=1):
    notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}
    assert caller.http.post(caller.url, json=notice).status_code == 202


def hang_up(caller, method, params, *, once):
    url, request = httpx2.URL(caller.url), {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    with closing(HTTPConnection(url.host, url.port)) as connection:
        connection.request("POST", url.path, json.dumps(request), dict(caller.http.headers))
        eventually(once)


def methods(site):
    return [each["method"] for each in site.received("a")]


def statuses(site):
    return [entry["status"] for entry in site.entries(kind="outcome")]


def test_a_read_is_cancelled_at_its_server_by_its_own_key_alone(site, pool):
    reader = site.caller("reader")
    call = pool.submit(reader.call, "hang")
    eventually(lambda: methods(site) == ["tools/call"])
    cancel(other := site.caller("reader"))
    cancel(reader, "1")
    read(other, "note://a")
    assert methods(site) == ["tools/call", "resources/read"] and not call.done()
    cancel(reader)
    assert "cancelled" in call.result().text
    eventually(lambda: methods(site)[2:] == ["notifications/cancelled"])
    assert statuses(site) == ["done", "cancelled"]


def test_an_id_that_two_open_requests_share_cancels_neither(site, pool):
    reader = site.caller("reader")
    calls = [pool.submit(reader.call, "echo", sleep=1) for _ in range(2)]
    eventually(lambda: len(site.received()) == 2)
    cancel(reader)
    assert not any(call.result().get("isError") for call in calls)


def test_hanging_up_cancels_a_read(site, pool):
    read(reader := site.caller("reader"), "note://a")
    hang_up(reader, "resources/read", {"uri": "note://slow"}, once=lambda: len(methods(site)) == 2)
    eventually(lambda: methods(site)[-1] == "notifications/cancelled" and statuses(site) == ["done", "cancelled"])


def test_a_write_is_never_abandoned_and_its_repeat_collects_the_outcome(site, pool):
    writer, arguments = site.caller("writer"), {"key": "k", "value": 1, "sleep": 0.7}
    call = pool.submit(writer.call, "put", **arguments)
    eventually(site.received)
    cancel(writer)
    call.result()
    assert writer.call("put", **arguments).reason == "collected"
    another = {"name": "put", "arguments": arguments | {"key": "j"}, "_meta": {"progressToken": 1}}
    hang_up(writer, "tools/call", another, once=lambda: len(site.received()) == 2)
    eventually(lambda: statuses(site) == ["done", "done"])
    assert len(site.received()) == 2


def test_a_request_for_sampling_is_refused(site, pool):
    site.caller("reader").call("sample")
    eventually(lambda: len(site.received("a")) == 2)
    assert site.received("a")[1]["params"]["code"] < 0
