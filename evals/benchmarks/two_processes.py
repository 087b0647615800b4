"""How long a vote on one gateway process takes to reach a waiting client and an open page on another.

From a checkout, on a throwaway PostgreSQL server:

    python -m tests.rig.postgresql python -m evals.benchmarks.two_processes
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx2
from websockets.sync.client import connect
from websockets.typing import Origin

ROUNDS = 20
GOVSITE = [sys.executable, "-m", "govsite"]
RECORDER = Path(__file__).resolve().parents[2] / "tests/servers/recorder.py"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        os.environ.update(GOVSITE_HOME=f"{folder}/home", GOVSITE_DATABASE_URL=os.environ["GOVSITE_TEST_DATABASE_URL"])
        key, password = _set_up(Path(folder))
        first, second = _serve(stack), _serve(stack)
        agent = stack.enter_context(httpx2.Client(base_url=first, timeout=60, trust_env=False))
        agent.headers.update({"Authorization": f"Bearer {key}", "Accept": "application/json, text/event-stream"})
        person = stack.enter_context(httpx2.Client(trust_env=False))
        person.get(f"{second}/login/")
        _post(person, f"{second}/login/", username="approver-1", password=password)
        rounds = [_round(n, agent, person, first, second) for n in range(ROUNDS)]
    for name, delays in zip(("waiting client", "open page"), zip(*rounds, strict=True), strict=True):
        print(f"{name}: median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s, of {ROUNDS}")


def _round(n: int, agent: httpx2.Client, person: httpx2.Client, first: str, second: str) -> tuple[float, float]:
    approval = _call(agent, "put", key=str(n), value="v")["approval"]
    path = f"/approvals/{approval}/"
    [ballot] = re.findall(r'name="ballot" value="(\w+)"', person.get(second + path).text)
    cookie = {"Cookie": f"govsite_session={person.cookies['govsite_session']}"}
    address = f"{first.replace('http', 'ws')}/ws/changes/"

    def wait() -> float:
        assert _call(agent, "govsite_check_approval", id=approval, wait_seconds=30)["state"] == "done"
        return time.monotonic()

    with connect(address, origin=Origin(first), additional_headers=cookie, proxy=None) as socket:
        socket.recv()
        with ThreadPoolExecutor() as pool:
            heard = pool.submit(wait)
            # Votes fall all over the pause that follows a page's last signal, and the log's polling.
            time.sleep(0.05 + n * 0.03)
            voted = time.monotonic()
            vote = pool.submit(_post, person, second + path, decision="approve", ballot=ballot)
            # As a page does: on each signal it asks for itself again.
            while socket.recv(30) and 'name="ballot"' in person.get(first + path).text:
                pass
            shown = time.monotonic()
            vote.result()
            return heard.result() - voted, shown - voted


def _set_up(folder: Path) -> tuple[str, str]:
    policy = {
        "version": 1,
        "servers": {"store": {"command": [sys.executable, str(RECORDER), "--record", str(folder / "record")]}},
        "tools": {"put": {"server": "store", "mode": "write", "scopes": ["write:store"]}},
        "agents": {"writer": {"autonomy": "propose", "scopes": ["write:store"]}},
    }
    (folder / "policy.yaml").write_text(json.dumps(policy))
    password = _govsite("users", "add", "approver-1", "--group", "approvers")
    _govsite("policy", "apply", str(folder / "policy.yaml"))
    return _govsite("keys", "create", "writer"), password


def _govsite(*arguments: str) -> str:
    return subprocess.check_output([*GOVSITE, *arguments], stdin=subprocess.DEVNULL, text=True).strip()


def _serve(stack: ExitStack) -> str:
    process = stack.enter_context(subprocess.Popen([*GOVSITE, "serve", "--port", "0"], stdout=subprocess.PIPE))
    stack.callback(process.terminate)
    assert process.stdout is not None
    return process.stdout.readline().decode().split()[-1].rstrip("/")


def _call(agent: httpx2.Client, tool: str, **arguments: object) -> Any:
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    return agent.post("/mcp", json=request).json()["result"]["_meta"]["govsite/decision"]


def _post(person: httpx2.Client, url: str, **form: str) -> None:
    assert person.post(url, data=form | {"csrfmiddlewaretoken": person.cookies["govsite_csrf"]}).is_redirect


if __name__ == "__main__":
    main()
