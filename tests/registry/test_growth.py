"""Neither a server nor a client can add policy versions without end."""

import asyncio

import pytest

from gateway.audit.writer import Writer
from gateway.models import PolicyVersion, Server, Tool
from gateway.registry import catalog
from gateway.registry.catalog import GATEWAY, change_advice, record_catalog, record_client_tool
from gateway.registry.changes import drift
from gateway.registry.in_force import current_policy
from gateway.runtime.sending import servers
from gateway.setup.hooking import add_hooks
from gateway.upstreams.tools.catalog import Listing

MOST = 2


@pytest.fixture
def pinned(site, monkeypatch):
    monkeypatch.setattr(catalog, "MOST_VERSIONS", MOST)
    site.apply()
    return {name: pin.definition for name, pin in current_policy().snapshot.pins.items()}


def reworded(pinned, name, text):
    return (pinned | {name: pinned[name] | {"description": text}}).values()


def instructing(pinned, text):
    listing = Listing(pinned.values())
    listing.instructions = text
    return listing


FLIPS = {
    "a description": lambda pinned, n: pinned.values() if n % 2 else reworded(pinned, "get", "other"),
    "endless descriptions": lambda pinned, n: reworded(pinned, "get", f"text {n}"),
    "a tool that comes and goes": lambda pinned, n: [each for name, each in pinned.items() if n % 2 or name != "get"],
    "gone and changed": lambda pinned, n: [e for e in reworded(pinned, "get", "x") if n % 2 or e["name"] != "get"],
    "endless names": lambda pinned, n: [*pinned.values(), pinned["get"] | {"name": f"new_{n}"}],
    "instructions": lambda pinned, n: instructing(pinned, f"Version {n}."),
}


@pytest.mark.parametrize("listing", FLIPS.values(), ids=FLIPS)
def test_a_server_that_keeps_changing_stops_adding_versions(pinned, listing):
    before = PolicyVersion.objects.count()
    for n in range(8):
        record_catalog("store", listing(pinned, n), actor=GATEWAY)
    assert PolicyVersion.objects.count() - before <= MOST + 1
    assert (Tool.objects.count() <= len(pinned) + MOST, drift()) == (True, [])


def test_past_the_limit_a_change_still_stops_each_tool_and_only_a_persons_sync_brings_it_back(pinned):
    for n in range(4):
        record_catalog("store", FLIPS["a description"](pinned, n), actor=GATEWAY)
    assert record_catalog("store", reworded(pinned, "echo", "other"), actor=GATEWAY).changed == ["echo"]
    assert not record_catalog("store", pinned.values(), actor=GATEWAY)
    assert all("has changed" in current_policy().tools[name].pin_fault for name in ("get", "echo"))
    assert "Sync it first" in change_advice("get", None)
    assert record_catalog("store", pinned.values(), actor="host").restored == ["echo", "get"]
    assert record_catalog("store", [*pinned.values(), pinned["get"] | {"name": "new"}], actor=GATEWAY).new == ["new"]


def test_a_clients_unknown_tools_stop_adding_versions(pinned):
    add_hooks("codex", "dev", "/srv/project", actor="test")
    before = PolicyVersion.objects.count()
    for n in range(6):
        record_client_tool("dev_codex", f"unknown_{n}")
    assert PolicyVersion.objects.count() - before == MOST


def test_a_server_that_keeps_going_down_stops_adding_entries(site, pinned, monkeypatch):
    async def flap():
        connections = servers.Connections(store := Writer())
        for n in range(9):
            await connections._record_status("store", None if n % 2 else "It is down.")
        await store.close()

    monkeypatch.setattr(servers, "MOST_STATUS_ENTRIES", 4)
    asyncio.run(flap())
    assert (len(site.entries(kind="server")), Server.objects.get().fault) == (4, "It is down.")
