"""One real `serve --workers 2`, with everything on, from its start to its stop."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from gateway.models import Worker
from tests.rig.serving import eventually
from tests.telemetry.rig import CANARY, TOKEN, Collector, Scrape, get


@contextmanager
def frozen(*processes):
    """While one worker is, the other takes every new connection."""
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def refuses(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0


@pytest.mark.slow
def test_two_workers_report_as_one_log_no_secret_and_turn_unready_before_they_stop(site, capfd):
    site.apply()
    collector, scratch = site.enter_context(Collector()), site.folder / "scratch"
    scratch.mkdir()
    settings = {"METRICS_TOKEN": TOKEN, "OTLP_URL": collector.url, "LOG_FORMAT": "json", "STOP_DELAY_SECONDS": "3"}
    settings |= {"TRUSTED_PROXIES": "192.0.2.0/24"}
    env = {f"GOVSITE_{name}": value for name, value in settings.items()} | {"TMPDIR": str(scratch)}
    gateway = site.spawn("--workers", "2", env=env)
    url, key = gateway.url, site.key("reader")
    eventually(lambda: Worker.objects.count() == 2, 60)
    workers = [child for child in psutil.Process(gateway.pid).children() if "--multiprocessing-fork" in child.cmdline()]

    for total, other in zip((1, 2), workers, strict=True):
        with frozen(other):
            reader = site.caller(key=key, url=url)
            reader.http.get(f"{url}/livez")
        # The connection stays with the worker that took it.
        assert reader.call("echo", text=CANARY).verdict == "allow"
        assert Scrape(url)("calls_total", tool="echo") == total
    for other in workers:
        with frozen(other):
            scrape = Scrape(url)
        assert scrape("calls_total") == scrape("sends_total") == scrape("call_seconds_count") == 2
        assert scrape("database_up") == 1

    get(f"{url}/login/?code={CANARY}", **{"x-forwarded-for": "198.51.100.7", "referer": CANARY})
    get(f"{url}/approvals/{CANARY}/"), get(f"{url}/mcp/{key}")
    servers = [server for worker in workers for server in worker.children()]
    assert [server.net_connections() for server in servers] == [[], []]
    with ThreadPoolExecutor() as pool, frozen(*servers):
        in_flight = pool.submit(reader.call, "echo")
        eventually(lambda: len(site.entries(kind="call")) == 3)
        assert get(f"{url}/readyz").status_code == 200
        gateway.terminate()
        eventually(lambda: get(f"{url}/readyz").text == "The gateway is stopping.\n")
        assert get(f"{url}/livez").status_code == get(f"{url}/healthz").status_code == 200
        eventually(lambda: refuses(url))
        assert not in_flight.done()
    assert in_flight.result()["structuredContent"] == {}
    assert gateway.wait(60) == 0

    assert len(collector.spans()) == 6 and not list(scratch.iterdir())
    printed = capfd.readouterr().err
    assert not any(secret in printed for secret in (CANARY, TOKEN, key))
    lines = [json.loads(line) for line in printed.splitlines()]
    assert {line["process"] for line in lines if line.get("route") == "/mcp"} == {worker.pid for worker in workers}
    [login] = [line for line in lines if line.get("route") == "/login/"]
    assert (login["method"], login["status"], login["client"]) == ("GET", 200, "127.0.0.1")
    assert {"/approvals/<approval_id>/", None} <= {line["route"] for line in lines if "route" in line}
