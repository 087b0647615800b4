import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module

import pytest
from mcp import Client

from evals.harness.playing import play
from evals.suites import LOCK, builtin
from gateway.policy.file.lock import needing_pins, parse_lock
from gateway.policy.schema.definitions import definition_of


async def served_by(server):
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
    return {tool.name: definition_of(tool.model_dump(mode="json", by_alias=True, exclude_none=True)) for tool in tools}


@pytest.mark.parametrize("name", ["tracker", "documents", "handbook", "funds"])
def test_the_lock_file_holds_what_the_example_servers_serve(name, tmp_path):
    server = import_module(f"gateway.demo.{name}").build(tmp_path / "state.sqlite3")
    with ThreadPoolExecutor(1) as thread:  # A browser test may have left a loop running in this one.
        served = thread.submit(asyncio.run, served_by(server)).result()
    assert parse_lock(LOCK.read_text(encoding="utf-8"), LOCK.name).servers[name] == served


def test_every_example_tool_has_a_pin():
    snapshot, _, _ = builtin()
    assert set(needing_pins(snapshot)) <= snapshot.pins.keys()


@pytest.mark.slow
def test_every_assertion_of_the_built_in_suites_holds(pool):
    snapshot, suites, _ = builtin()
    results = list(pool.map(partial(play, snapshot), [case for file in suites for case in file.suite.cases]))
    assert len(results) >= 40
    assert [(result.name, result.error) for result in results if result.error] == []
    assert [(result.name, each) for result in results for each in result.assertions if not each.holds] == []
