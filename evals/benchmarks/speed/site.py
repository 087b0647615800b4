"""A throwaway Govsite, served by `govsite serve` with no setting but where its data is."""

import json
import sqlite3
import sys
from contextlib import AbstractAsyncContextManager, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psycopg

from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Broken, Door
from evals.benchmarks.speed.echo import MEASURED, WRITE, tool_names
from evals.benchmarks.speed.processes import bare_environment, free_port, output_of, serving

_CHECKOUT = str(Path(__file__).resolve().parents[3])


@dataclass(frozen=True, kw_only=True)
class Shape:
    tools: int = 200
    rules: int = 50
    # Whether every rule covers every tool.
    broad: bool = False
    agents: int = 10
    autonomy: str = "propose"
    hold: str = "0s"
    # Earlier calls, made with the first agent's key if `own_past`, and otherwise with the last one's.
    past: int = 0
    own_past: bool = False
    # Further servers, tools and rules.
    more: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Site:
    bench: Bench
    folder: Path
    env: dict[str, str]
    # One for each agent.
    keys: list[str]
    port: int

    @property
    def doors(self) -> list[Door]:
        return [Door(url=f"http://127.0.0.1:{self.port}/mcp", key=key) for key in self.keys]

    def serving(self) -> AbstractAsyncContextManager[int]:
        command = [sys.executable, "-m", "govsite", "serve", "--port", str(self.port)]
        probe = f"http://127.0.0.1:{self.port}/healthz"
        return serving(command, folder=self.folder, env=self.env, http=self.bench.http, probe=probe)

    async def start(self) -> int:
        return await self.bench.stack.enter_async_context(self.serving())

    async def run(self, *arguments: str, stdin: str = "") -> str:
        """One of the `govsite` commands."""
        command = [sys.executable, "-m", "govsite", *arguments]
        return await output_of(command, stdin=stdin, cwd=self.folder, env=self.env)

    def second_process(self) -> "Site":
        return replace(self, port=free_port())

    def count(self, query: str) -> int:
        if url := self.env.get("GOVSITE_DATABASE_URL"):
            with psycopg.connect(url) as remote:
                return int(remote.execute(query).fetchall()[0][0])
        [file] = self.folder.glob("home/*.sqlite3")
        with closing(sqlite3.connect(file)) as local, local:
            return int(local.execute(query).fetchall()[0][0])

    def calls_on_record(self) -> int:
        """Stops the benchmark unless each call of the measured tool has both entries and its charge."""
        entries = f"SELECT count(*) FROM gateway_auditentry WHERE tool = '{MEASURED}' AND kind = "
        calls, outcomes = self.count(f"{entries}'call'"), self.count(f"{entries}'outcome'")
        charges = self.count("SELECT count(*) FROM gateway_charge")
        if not 0 < calls == outcomes == charges:
            raise Broken(f"The database has {calls} decisions, {outcomes} outcomes and {charges} charges.")
        return calls


async def install(bench: Bench, shape: Shape | None = None, *, database: str = "") -> Site:
    shape, folder = shape or Shape(), bench.folder()
    env = bare_environment(folder, GOVSITE_HOME=str(folder / "home"), PYTHONPATH=_CHECKOUT)
    if database:
        env["GOVSITE_DATABASE_URL"] = database
    (folder / "policy.yaml").write_text(json.dumps(_policy(shape, bench.echo), indent=1))
    await output_of([sys.executable, "-m", "govsite", "policy", "apply", "policy.yaml"], cwd=folder, env=env)
    seeding = ["evals.benchmarks.speed.seeding", str(shape.past), "0" if shape.own_past else "-1"]
    keys = await output_of([sys.executable, "-m", *seeding], cwd=folder, env=env)
    return Site(bench=bench, folder=folder, env=env, keys=keys.split(), port=free_port())


async def running(bench: Bench, shape: Shape | None = None, *, database: str = "") -> Site:
    site = await install(bench, shape, database=database)
    await site.start()
    return site


def _policy(shape: Shape, echo: str) -> dict[str, Any]:
    names = tool_names(shape.tools)
    tools = {name: {"server": "echo", "mode": "read", "scopes": ["read:echo"]} for name in names}
    tools[WRITE] = {"server": "echo", "mode": "write", "scopes": ["write:echo"]}
    agent = {"autonomy": shape.autonomy, "scopes": ["read:echo", "write:echo"], "calls_per_minute": 10**6}
    # One rule in ten is about the measured tool. None holds, so each of those is evaluated on every call.
    rules = [
        {
            "name": f"rule_{number}",
            "tools": ["*" if shape.broad else names[number % (len(names) - 2)] if number % 10 else MEASURED],
            "when": f'args.amount > {100 + number} || args.text.startsWith("secret {number}")',
            "then": "deny",
        }
        for number in range(shape.rules)
    ]
    budget = {"name": "daily", "tools": [MEASURED], "cost": "args.amount", "limit": 10**9, "window": "24h"}
    return {
        "version": 1,
        "servers": {"echo": {"url": f"{echo}/mcp/{shape.tools}"}} | shape.more.get("servers", {}),
        "tools": tools | shape.more.get("tools", {}),
        "agents": {f"agent-{number:04}": agent | {"hold": shape.hold} for number in range(shape.agents)},
        "lists": {"saved": []},
        "rules": rules + shape.more.get("rules", []),
        "budgets": [budget],
    }
