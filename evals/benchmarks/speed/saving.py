"""An admin's saves of a large policy: what they cost, and what other agents notice of them."""

import asyncio
import itertools
import json
import re
import secrets
import statistics
import sys
import time
from dataclasses import replace

import aiohttp

from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Broken
from evals.benchmarks.speed.figures import Figure
from evals.benchmarks.speed.processes import output_of
from evals.benchmarks.speed.site import Shape, Site, install
from evals.benchmarks.speed.stalls import beside

SMALL = Shape(agents=2)
LARGE = replace(SMALL, tools=10 * SMALL.tools, rules=10 * SMALL.rules)
_LIST = "/admin/gateway/namedlist/1/change/"


class Admin:
    """A superuser's browser, and their shell on the host."""

    def __init__(self, site: Site, http: aiohttp.ClientSession) -> None:
        self._site, self._http, self._numbers = site, http, itertools.count()

    async def log_in(self) -> "Admin":
        password = secrets.token_hex(16)
        await self._govsite("users", "add", "root", "--admin", "--password-stdin", stdin=password)
        await self._submit("/login/", username="root", password=password)
        return self

    async def save_list(self) -> float:
        """Returns the seconds that it took."""
        before = self._site.count("SELECT max(version) FROM gateway_policyversion")
        seconds = await self._submit(_LIST, values=f"value {next(self._numbers)}")
        if self._site.count("SELECT max(version) FROM gateway_policyversion") != before + 1:
            raise Broken("Saving a list did not make one policy version.")
        return seconds

    async def switch_tool(self) -> None:
        """It costs more than a list, since the tools' rows are read."""
        last = "SELECT {} FROM gateway_tool ORDER BY id DESC LIMIT 1"
        was, row = (self._site.count(last.format(column)) for column in ("active", "id"))
        fields = {"action": "switch_off" if was else "activate", "_selected_action": str(row)}
        await self._submit("/admin/gateway/tool/", shown=_LIST, **fields)
        if self._site.count(last.format("active")) == was:
            raise Broken("The tool was not switched.")

    async def apply_file(self) -> None:
        """With one tool changed. The gateway has to read and compile what another process made."""
        path = self._site.folder / "policy.yaml"
        policy = json.loads(path.read_text())
        policy["tools"]["tool_0"]["tags"] = [f"tag_{next(self._numbers)}"]
        path.write_text(json.dumps(policy, indent=1))
        await self._govsite("policy", "apply", path.name)

    async def _govsite(self, *arguments: str, stdin: str = "") -> None:
        command = [sys.executable, "-m", "govsite", *arguments]
        await output_of(command, stdin=stdin, cwd=self._site.folder, env=self._site.env)

    async def _submit(self, path: str, *, shown: str = "", **typed: str) -> float:
        url = f"http://127.0.0.1:{self._site.port}"
        async with self._http.get(url + (shown or path)) as page:
            hidden = dict(re.findall(r'<input type="hidden" name="([^"]+)" value="([^"]*)"', await page.text()))
        began = time.perf_counter()
        async with self._http.post(url + path, data=hidden | typed, allow_redirects=False) as answer:
            if answer.status != 302:
                raise Broken(f"The form at {path} was answered with HTTP {answer.status}.")
        return time.perf_counter() - began


async def measure_growth(bench: Bench) -> list[Figure]:
    figures = []
    for broad, each_covers in ((False, "one tool"), (True, "all tools")):
        started = await asyncio.gather(*(_start(bench, replace(shape, broad=broad)) for shape in (SMALL, LARGE)))
        admins = [admin for _, _, admin in started]
        # The first saves fill what a process remembers.
        rounds = [[await admin.save_list() for admin in admins] for _ in range(bench.effort.rounds + 1)][1:]
        small, large = map(statistics.median, zip(*rounds, strict=True))
        name = f"A save with {LARGE.tools:,} tools and {LARGE.rules} rules on {each_covers} each, against a tenth"
        figures.append(Figure(name, large / small, "{:.1f} times", ("at most", 12), f"{large:.2f} s and {small:.2f} s"))
    return figures


async def measure(bench: Bench) -> list[Figure]:
    site, pid, admin = await _start(bench, LARGE)
    [reader] = await bench.clients(site.doors[1:])
    size, seconds = f"{LARGE.tools:,} tools and {LARGE.rules} rules", bench.effort.rounds * bench.effort.seconds
    saves = {
        f"an admin's save of a list with {size}": admin.save_list,
        f"an admin's save of a tool with {size}": admin.switch_tool,
        f"`policy apply` with {size}": admin.apply_file,
    }
    figures = []
    for name, save in saves.items():
        figures += await beside(name, save, reader=reader, pid=pid, seconds=seconds)
    return figures


async def _start(bench: Bench, shape: Shape) -> tuple[Site, int, Admin]:
    site = await install(bench, shape)
    pid = await site.start()
    browser = aiohttp.ClientSession(
        cookie_jar=aiohttp.CookieJar(unsafe=True), connector=aiohttp.TCPConnector(force_close=True)
    )
    return site, pid, await Admin(site, await bench.stack.enter_async_context(browser)).log_in()
