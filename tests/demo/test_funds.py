"""The funds example, through the real gateway and the real funds server, under the demo's own policy."""

import hashlib
import json
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from gateway.demo import funds
from gateway.demo.installation import policy_text
from tests.demo.calls import answer, refusal
from tests.rig.serving import eventually

CLEAR = "Example Clear Ltd"
OTHER = "Example Second Clear Ltd"
NEWLY_LISTED = "Example Newly Listed Ltd"


def demo_policy(state):
    return YAML(typ="safe").load(policy_text(sys.executable, state))


def apply_funds(site, **precondition):
    policy = demo_policy(site.folder)
    policy["servers"] = {"funds": policy["servers"]["funds"]}
    policy["tools"] = {name: tool for name, tool in policy["tools"].items() if tool.get("tags") == ["funds"]}
    policy["agents"] = {"treasurer": policy["agents"]["treasurer"]}
    policy["preconditions"][0] |= precondition
    (site.folder / "funds.yaml").write_text(json.dumps(policy))
    site.command("policy", "apply", site.folder / "funds.yaml")


def moved(site):
    with closing(sqlite3.connect(site.folder / "funds.sqlite3")) as database:
        return database.execute("SELECT party, amount FROM transfers").fetchall()


def why_denied(treasurer, party):
    reply = treasurer.call("transfer_funds", party=party, amount=250_000)
    assert (reply.verdict, reply.decision["rule"]) == ("deny", "screen_before_transfer")
    assert all(law in reply.decision["cite"] for law in ("31 CFR 501.603", "501.604", "50 U.S.C. 1705"))
    assert party not in reply.text
    return reply.reason


@pytest.mark.slow
def test_money_moves_only_after_a_finished_clear_fresh_screen_of_the_same_party(site):
    apply_funds(site)
    treasurer = site.caller("treasurer")
    assert why_denied(treasurer, CLEAR) == "precondition_missing"

    treasurer.call("screen_party", party=OTHER)
    assert why_denied(treasurer, CLEAR) == "precondition_missing"

    for party, statuses, reason in (
        ("Example Pending Ltd", ["pending"], "sdn_clear"),
        ("Example Listed Ltd", ["hit"], "sdn_clear"),
        (NEWLY_LISTED, ["clear", "hit"], "sdn_clear"),
        ("Example Old List Ltd", ["clear"], "sdn_version_pinned"),
    ):
        assert [
            treasurer.call("screen_party", party=party)["structuredContent"]["status"] for _ in statuses
        ] == statuses
        assert why_denied(treasurer, party) == reason

    assert treasurer.call("screen_party", party="Example Unknown Ltd")["isError"]
    assert why_denied(treasurer, "Example Unknown Ltd") == "precondition_failed"

    # The finished, clear screen of this party no longer counts once a later one has started.
    screens = len(site.entries(kind="call", tool="screen_party"))
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(treasurer.call, "screen_party", party=OTHER, delay_seconds=2)
        eventually(lambda: len(site.entries(kind="call", tool="screen_party")) > screens)
        assert why_denied(treasurer, OTHER) == "precondition_unfinished"
    assert slow.result()["structuredContent"]["status"] == "clear"
    assert moved(site) == []

    assert treasurer.call("transfer_funds", party=OTHER, amount=250_000).verdict == "allow"
    assert why_denied(site.caller("treasurer"), OTHER) == "precondition_missing"

    apply_funds(site, within="0.001s")
    assert why_denied(treasurer, OTHER) == "precondition_stale"
    assert moved(site) == [(OTHER, 250_000)]
    assert "Example" not in json.dumps(site.entries(kind="call"))


@pytest.mark.slow
def test_an_approved_transfer_is_checked_again_when_it_is_released(site):
    apply_funds(site)
    treasurer, approver = site.caller("treasurer"), site.user("approver", "approvers")
    approvals = {}
    for party in (NEWLY_LISTED, CLEAR):
        treasurer.call("screen_party", party=party)
        approvals[party] = treasurer.call("transfer_funds", party=party, amount=300_000).approval
    treasurer.call("screen_party", party=NEWLY_LISTED)

    for approval in approvals.values():
        site.vote(approval, approver)
    assert "sdn_clear" in treasurer.wait(approvals[NEWLY_LISTED]).text
    assert not treasurer.wait(approvals[CLEAR]).get("isError")
    assert moved(site) == [(CLEAR, 300_000)]


def test_the_policy_pins_the_funds_servers_files(tmp_path):
    pins = demo_policy(tmp_path)["servers"]["funds"]["pinned_files"]
    paths = [Path(funds.__file__), Path(funds.__file__).with_name("hosting.py")]
    assert pins == {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


async def test_the_server_has_no_gate_of_its_own(tmp_path, anyio_backend):
    server = funds.build(tmp_path / "funds.sqlite3")
    assert (await answer(server, "transfer_funds", party="Example Listed Ltd", amount=5))["transfer_id"] == 1
    assert CLEAR in await refusal(server, "transfer_funds", party="example clear ltd", amount=5)
