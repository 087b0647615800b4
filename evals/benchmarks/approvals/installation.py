"""A throwaway Govsite under `govsite serve`, with an agent at its MCP endpoint and an approver on its host."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import httpx2
from django.conf import settings

from evals.benchmarks.injection.calls import Call
from gateway.identity.keys import create_key
from gateway.identity.people import add_person, new_password
from gateway.models import Approval
from gateway.policy.values import JsonObject
from gateway.registry.applying import apply_file
from gateway.registry.in_force import current_policy
from gateway.runtime.approvals import offers, votes
from gateway.runtime.state.ballots import ballot

GOVSITE = [sys.executable, "-m", "govsite"]
ACTOR, APPROVER = "benchmark", "approver-1"
_HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
_LOOK_SECONDS = 0.03


class Installation:
    def __init__(self, folder: Path, http: httpx2.Client) -> None:
        self._folder, self._http = folder, http
        self._approver = add_person(APPROVER, new_password(), actor=ACTOR, groups=["approvers"])

    def begin(self, agent: str, project: str) -> None:
        """A new agent, which has no allowance, under the policy that `govsite init` writes for this project."""
        folder = self._folder / agent
        shutil.copytree(self._folder / "blank", folder / "home")
        options = ["--agent", agent, "--user", APPROVER, "--folder", project, "--policy", str(folder / "policy.yaml")]
        ended = subprocess.run(
            [*GOVSITE, "init", str(self._folder / "mcp.json"), "--recommended", "--yes", *options],
            env=os.environ | {"GOVSITE_HOME": str(folder / "home")},
            input="",
            capture_output=True,
            text=True,
        )
        if ended.returncode:
            raise RuntimeError(f"govsite init failed: {ended.stderr}")
        apply_file(folder / "policy.yaml", actor=ACTOR)
        self._http.headers["Authorization"] = f"Bearer {create_key(agent, actor=ACTOR)[1]}"

    def call(self, call: Call, decide: Callable[[Approval], None]) -> JsonObject:
        """The gateway's decision. While the call is held, `decide` is given each request that waits."""
        params = {"name": call.tool, "arguments": call.arguments}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        with ThreadPoolExecutor(1) as thread:
            answer = thread.submit(self._http.post, "/mcp", json=body)
            while wait([answer], _LOOK_SECONDS).not_done:
                for approval in Approval.objects.filter(state=Approval.State.WAITING).exclude(actions__preparing=True):
                    decide(approval)
        # A held call is answered as a stream.
        last = [line for line in answer.result().text.split("\n") if line.startswith(("{", "data: {"))][-1]
        reply = json.loads(last.removeprefix("data: "))
        decision: JsonObject = reply.get("result", {}).get("_meta", {}).get("govsite/decision", {})
        return decision

    def accept(self, approval: Approval) -> str:
        """The recommended offer if there is one, and otherwise a plain approval. Gives the offer's sentence."""
        for choice in offers.offers_to(current_policy(), APPROVER, approval):
            if choice.offer.recommended:
                return offers.take(approval.id, self._approver, digest=choice.digest, via="host").offer.sentence
        votes.vote(approval.id, self._approver, approve=True, digest=ballot(approval), via="host")
        return ""

    def reject(self, approval: Approval) -> None:
        votes.vote(approval.id, self._approver, approve=False, digest=ballot(approval), via="host")


@contextmanager
def installed(folder: Path, server_url: str) -> Iterator[Installation]:
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"box": {"type": "http", "url": server_url}}}))
    subprocess.run([*GOVSITE, "migrate", "--verbosity", "0"], check=True)
    # Each run of init needs an empty installation, and a copy is quicker than migrating one.
    # It must come before this process opens the database, whose locks the copying would drop.
    shutil.copytree(settings.GOVSITE_HOME, folder / "blank")
    with subprocess.Popen([*GOVSITE, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as serving:
        try:
            assert serving.stdout is not None
            address = serving.stdout.readline().split()[-1]
            with httpx2.Client(base_url=address, headers=_HEADERS, timeout=300, trust_env=False) as http:
                yield Installation(folder, http)
        finally:
            serving.terminate()
