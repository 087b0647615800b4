from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.audit.stored import verify_log
from gateway.models import Worker
from tests.e2e.clients import python_sdk
from tests.e2e.desk import filesystem_server
from tests.e2e.processes import descendants, stop
from tests.rig.serving import eventually


@pytest.mark.slow
def test_fifty_clients_share_one_child_behind_npx_and_none_is_left_after_sigterm(site):
    entry = filesystem_server(site.folder / "notes")
    (site.folder / "notes").mkdir()
    site.apply(
        servers={"files": {"command": [entry["command"], *entry["args"]], "env": entry["env"]}},
        tools={"list_allowed_directories": {"server": "files", "mode": "read", "scopes": ["read:store"]}},
    )
    gateway = site.spawn()
    http = {"url": f"{gateway.url}/mcp", "headers": {"Authorization": f"Bearer {site.key('reader')}"}}

    def visit(mode):
        with python_sdk(http, mode) as client:
            assert "notes" in client.call("list_allowed_directories").text
            return [p for p in descendants(gateway) if p.cmdline()[1:2] and p.cmdline()[1].endswith("-filesystem")]

    with ThreadPoolExecutor(10) as pool:
        seen = list(pool.map(visit, ["auto", "legacy"] * 25))
    [server] = seen[0]
    assert seen == [[server]] * 50
    assert server.ppid() != gateway.pid, "npx should stand between them"
    stop(gateway)


@pytest.mark.slow
def test_two_workers_keep_one_log_and_run_each_approved_write_once(site):
    site.apply()
    approver, key = site.user("approver-1", "approvers"), site.key("writer")
    gateway = site.spawn("--workers", "2")
    eventually(lambda: Worker.objects.count() == 2, 60)
    # Each has a connection of its own, which either worker may take.
    callers = [site.caller(key=key, url=gateway.url) for _ in range(12)]

    with ThreadPoolExecutor(len(callers)) as pool:
        approvals = list(pool.map(lambda n: callers[n].call("put", key=str(n // 2), value="v").approval, range(12)))
        assert len(set(approvals)) == 6
        outcomes = pool.map(lambda caller, approval: caller.wait(approval), callers, approvals)
        for approval in set(approvals):
            site.vote(approval, approver)
        assert [outcome.decision["state"] for outcome in outcomes] == ["done"] * 12

    stop(gateway)
    assert sorted(call["arguments"]["key"] for call in site.received()) == list("012345")
    assert verify_log()
