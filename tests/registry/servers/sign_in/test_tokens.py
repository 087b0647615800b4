import gzip
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import anyio
import pytest
from django.core.management.base import SystemCheckError
from django.utils import timezone
from starlette.responses import JSONResponse

from gateway.audit.writer import Writer
from gateway.models import ServerGrant
from gateway.models.sealing import seal, unseal
from gateway.policy.compiled import binding_of
from gateway.policy.decisions import Permit
from gateway.registry.in_force import current_policy
from gateway.registry.servers import refreshing
from gateway.registry.servers.targets import target_of
from gateway.runtime.sending.servers import Connections
from gateway.upstreams.faults import NotSent
from gateway.upstreams.handshake import connect
from gateway.upstreams.http.bearer import NoToken
from tests.rig.serving import eventually

HOUR = 3600


def fetch(rejected=""):
    """As a process with no token in memory would."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(refreshing.fetch_access, ServerGrant.objects.get().id, rejected).result().header


def make_calls(times=1, between=lambda: None):
    """Calls on one connection."""
    snapshot = current_policy().snapshot
    target = replace(target_of("notes", snapshot.servers["notes"], snapshot.secrets["notes"]), timeout=20)

    async def run():
        async with connect(target, patience=20) as connection:
            for _ in range(times):
                params = {"name": "put", "arguments": {}}
                await connection.request("tools/call", params)
                between()

    anyio.run(run)


def test_each_call_carries_the_token_that_is_current(desk, hosted, clock):
    desk.connect()
    make_calls(3, lambda: setattr(clock, "ahead", clock.ahead + HOUR))
    sent = [call.headers["authorization"].removeprefix("Bearer ") for call in hosted.calls()]
    assert sent == hosted.issued[::2]
    assert [form["resource"] for form in hosted.refreshes()] == [hosted.url] * 2


def test_a_call_that_gets_401_is_not_sent_again(desk, hosted):
    desk.connect()
    hosted.rejects_calls = True
    with pytest.raises(NotSent, match="rejected the gateway's token"):
        make_calls()
    assert len(hosted.calls()) == 1


def test_a_token_that_the_server_drops_early_is_replaced_but_not_again_and_again(desk, hosted):
    desk.connect()
    hosted.access.clear()
    assert "no change" in desk.site.command("servers", "sync")
    assert (fetch(rejected := fetch()), len(hosted.refreshes())) == (rejected, 1)


@pytest.mark.slow
def test_concurrent_calls_and_another_process_share_one_refresh(desk, hosted, clock):
    hosted.lifetime = 600
    agent = desk.agent()
    waiting = threading.Event()
    clock.sleep = lambda seconds: (waiting.set(), time.sleep(seconds))
    hosted.lifetime = HOUR
    hosted.token_gate.clear()
    ServerGrant.objects.update(tokens=seal(unseal(ServerGrant.objects.get().tokens) | {"renew_at": 0}))
    with ThreadPoolExecutor(9) as threads:
        other = threads.submit(desk.site.run, "servers", "sync")
        eventually(hosted.refreshes, 90)
        clock.ahead = 600
        answers = threads.map(lambda n: agent.call("echo", n=n).text, range(8))
        eventually(lambda: waiting.is_set() or len(hosted.refreshes()) > 1)
        hosted.token_gate.set()
        assert list(answers) == [f'{{"n": {n}}}' for n in range(8)]
    assert (other.result().returncode, len(hosted.refreshes())) == (0, 1)


def test_of_two_that_find_the_token_due_at_once_only_one_refreshes(desk, hosted, clock, monkeypatch):
    desk.connect()
    clock.ahead, both, claim = HOUR, threading.Barrier(2, timeout=20), refreshing._claim
    monkeypatch.setattr(refreshing, "_claim", lambda grant: (both.wait(), claim(grant))[1])
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(refreshing.fetch_access, [ServerGrant.objects.get().id] * 2, ["", ""])
    assert (first.header, len(hosted.refreshes())) == (second.header, 1)


@pytest.mark.parametrize("way", [-1, 2], ids=["overdue", "dated ahead"])
def test_a_dead_processes_claim_is_taken_over(desk, hosted, clock, monkeypatch, way):
    desk.connect()
    clock.ahead = HOUR
    monkeypatch.setattr(refreshing, "WAIT_SECONDS", 0)
    ServerGrant.objects.update(refreshing=True, tried_at=timezone.now())
    with pytest.raises(NoToken, match="Another process began a refresh"):
        fetch()
    ServerGrant.objects.update(tried_at=timezone.now() + way * refreshing.CLAIM)
    assert fetch() == f"Bearer {hosted.issued[2]}"


def test_a_refresh_token_that_does_not_rotate_is_kept(desk, hosted, clock):
    desk.connect()
    hosted.rotates = False
    for clock.ahead in (HOUR, 2 * HOUR):
        assert fetch() == f"Bearer {hosted.issued[-1]}"
    assert len(hosted.refreshes()) == 2


def test_with_no_refresh_token_the_grant_lapses_when_its_token_expires(desk, hosted, clock):
    hosted.gives_refresh_tokens = False
    desk.connect()
    clock.ahead = HOUR
    with pytest.raises(NoToken, match=r"connect it again.*gave no refresh token"):
        fetch()


def test_a_refused_refresh_stops_calls_until_an_admin_connects_again(desk, hosted, clock):
    agent = desk.agent()
    hosted.refresh.clear()
    clock.ahead = HOUR
    for _ in range(2):
        answer = agent.call("echo")
        assert (answer.verdict, answer.reason) == ("deny", "not_sent")
        assert "needs an admin to connect it again" in answer.text
    assert (len(hosted.refreshes()), len(hosted.calls())) == (1, 1)
    assert "Lapsed</span> The provider answered invalid_grant" in desk.page()
    with pytest.raises(SystemCheckError, match=r"W014\) The sign-in to server notes has lapsed"):
        desk.site.command("check", "--deploy")
    clock.ahead = 0
    desk.connect()
    assert agent.call("echo").text == "{}"
    assert [state for state, _ in desk.history()] == ["connected", "lapsed", "connected", "disconnected"]


def test_a_providers_outage_uses_up_the_old_token_then_sends_nothing_and_heals(desk, hosted, clock, monkeypatch):
    agent = desk.agent()
    monkeypatch.setattr(refreshing, "PAUSE", timedelta(0))
    hosted.canned["/token"] = JSONResponse({"error": hosted.issued[1]}, 503)
    clock.ahead = HOUR - 55
    assert agent.call("echo").text == "{}"
    assert "Refresh failing</span> The provider answered HTTP 503." in desk.page()

    approval = agent.call("put", n=1).approval
    clock.ahead = HOUR
    desk.site.vote(approval, desk.admin)
    assert "could not be refreshed" in agent.wait(approval).text
    assert desk.site.entries(kind="outcome")[-1]["status"] == "not_sent"

    hosted.canned.clear()
    assert agent.call("echo").text == "{}"
    assert (hosted.ran, ServerGrant.objects.get().fault) == (["echo"] * 3, "")


def test_what_was_decided_or_approved_for_one_account_is_not_sent_as_another(desk, hosted):
    desk.connect()
    desk.apply()
    before = current_policy()
    desk.connect()
    after = current_policy()
    assert binding_of(before, "put") != binding_of(after, "put")

    async def send_late():
        connections = Connections(store := Writer())
        connections.follow(after)
        try:
            await connections.send(before, Permit("notes", "put", before.tools["put"].pin, {}, 1), None)
        finally:
            await connections.close()
            await store.close()

    with pytest.raises(NotSent, match="changed just now"):
        anyio.run(send_late)
    assert hosted.ran == []


def test_the_server_gets_the_gateways_token_and_nothing_of_the_callers(desk, hosted):
    agent = desk.agent()
    agent.http.headers.update({"Cookie": "a=sample-cookie", "X-Api-Key": "sample-extra"})
    agent.call("echo")
    assert {call.headers["authorization"] for call in hosted.calls()} == {f"Bearer {hosted.issued[0]}"}
    desk.pages.post(f"{desk.path}/disconnect/")
    assert agent.call("echo").reason == "not_sent"
    for callers in (agent.key, "sample-cookie", "sample-extra"):
        assert callers not in repr(hosted.received)


def test_no_token_is_shown_or_stored_in_clear(desk, hosted, clock, caplog):
    caplog.set_level(logging.DEBUG, "gateway")
    agent, site = desk.agent(), desk.site
    desk.apply(tools=("echo", "spill"))
    clock.ahead = HOUR
    replies = [agent.call("spill").text, agent.call("spill", fail=True).text]
    assert [reply.count("[secret]") for reply in replies] == [4, 4]
    site.command("backup", backup := site.folder / "backup.gz")
    stored = gzip.decompress(backup.read_bytes()).decode()
    assert ServerGrant.objects.get().tokens in stored
    commands = [("policy", "export"), ("audit", "export"), ("servers", "list", "--json")]
    pages = [desk.page(), desk.pages.get("/audit/").text, desk.pages.get(f"{desk.path}/connect/").text]
    shown = "".join([*replies, *pages, *(site.command(*command) for command in commands), stored, caplog.text])
    assert not [token for token in hosted.issued if token in shown]
