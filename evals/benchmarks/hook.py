"""How long a hook takes to allow `git status`, beside starting a bare Python:  python -m evals.benchmarks.hook"""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import aiohttp

from evals.benchmarks.speed.client import Broken
from evals.benchmarks.speed.processes import bare_environment, free_port, output_of, serving

ROUNDS, WARM_UP = 100, 5
TARGET = 8
GOVSITE = [sys.executable, "-m", "govsite"]
BARE = "bare Python"
# Each client's event and tool. Gemini CLI's command has the most around the hook.
CLIENTS = {"claude-code": ("PreToolUse", "Bash"), "gemini": ("BeforeTool", "run_shell_command")}
Timed = tuple[list[str], str]


async def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        env, url = bare_environment(folder, GOVSITE_HOME=str(folder / "data")), f"http://127.0.0.1:{port}"
        timed = {BARE: ([sys.executable, "-c", "pass"], "")}
        timed |= {client: await _hook(client, folder, url, env) for client in CLIENTS}
        serve = [*GOVSITE, "serve", "--port", str(port)]
        async with (
            aiohttp.ClientSession() as http,
            serving(serve, folder=folder, env=env, http=http, probe=f"{url}/healthz"),
        ):
            medians = await asyncio.to_thread(_medians, timed, env)
        log = await output_of([*GOVSITE, "audit", "export"], env=env)
    allowed = sum(json.loads(line).get("verdict") == "allow" for line in log.splitlines())
    if allowed != (WARM_UP + ROUNDS) * len(CLIENTS):
        raise Broken(f"The log has {allowed} allowed calls, which is not one for each hook.")
    for label, seconds in medians.items():
        print(f"{label:12} {seconds * 1000:6.1f} ms  {seconds / medians[BARE]:4.1f} times")
    print(f"The target is at most {TARGET} times.")
    return int(max(medians.values()) > TARGET * medians[BARE])


async def _hook(client: str, folder: Path, url: str, env: dict[str, str]) -> Timed:
    """The command that `hooks add` prints, with its starter policy behind it."""
    (project := folder / "project").mkdir(exist_ok=True)
    options = ["--agent", client, "--folder", str(project), "--url", url, "--json"]
    printed = json.loads(await output_of([*GOVSITE, "hooks", "add", client, *options], cwd=folder, env=env))
    (key_file := folder / printed["key_file"].removeprefix("~/")).parent.mkdir(parents=True, exist_ok=True)
    key_file.write_text(printed["key"])
    name, tool = CLIENTS[client]
    event = {"hook_event_name": name, "cwd": str(project), "tool_name": tool, "tool_input": {"command": "git status"}}
    return ["bash", "-c", printed["settings"]["hooks"][name][0]["hooks"][0]["command"]], json.dumps(event)


def _medians(timed: dict[str, Timed], env: dict[str, str]) -> dict[str, float]:
    """They take turns, so that a busy machine slows them alike."""
    run = partial(subprocess.run, env=env, capture_output=True, text=True)
    taken: dict[str, list[float]] = {label: [] for label in timed}
    for _ in range(WARM_UP + ROUNDS):
        for label, (command, event) in timed.items():
            start = time.perf_counter()
            done = run(command, input=event)
            taken[label].append(time.perf_counter() - start)
            if done.returncode or done.stdout:
                raise Broken(f"{label} did not allow the call: {done.stdout}{done.stderr}")
    return {label: statistics.median(each[WARM_UP:]) for label, each in taken.items()}


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
