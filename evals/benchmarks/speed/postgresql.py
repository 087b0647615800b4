"""One and two gateway processes on a PostgreSQL server of the benchmark's own, beside SQLite."""

import os
import secrets
import shutil
from pathlib import Path
from typing import Any

import psycopg

from evals.benchmarks.speed.bench import Bench
from evals.benchmarks.speed.client import Broken
from evals.benchmarks.speed.figures import Figure
from evals.benchmarks.speed.processes import bare_environment, free_port, output_of
from evals.benchmarks.speed.site import running


async def measure(bench: Bench) -> list[Figure]:
    server = await start_server(bench)
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute("CREATE DATABASE one")
        admin.execute("CREATE DATABASE two")
        label = f"PostgreSQL {admin.info.server_version // 10_000}"
    local, one, two = [await running(bench, database=url) for url in ("", f"{server}/one", f"{server}/two")]
    # On a port of its own, so that each process is sure to get half of the calls.
    second = two.second_process()
    await second.start()
    set_ups = {"SQLite, one process": [local], f"{label}, one process": [one], f"{label}, two processes": [two, second]}
    speeds = await bench.compare(
        {name: await bench.clients([site.doors[0] for site in sites]) for name, sites in set_ups.items()}
    )
    figures = []
    for name, (site, *_) in set_ups.items():
        # The entries of one transaction share their time.
        commits = site.count("SELECT count(DISTINCT at) FROM gateway_auditentry WHERE tool != ''")
        detail = f"median {speeds[name].median_ms:.0f} ms; {2 * site.calls_on_record() / commits:.1f} entries a commit"
        figures.append(Figure(name, speeds[name].per_second, "{:,.0f} calls/s", detail=detail))
    return figures


async def start_server(bench: Bench) -> str:
    programs, folder = _programs(), bench.folder()
    password, port = secrets.token_hex(16), free_port()
    (folder / "password").write_text(password)
    options: dict[str, Any] = {"cwd": folder, "env": bare_environment(folder)}
    if os.geteuid() == 0:
        # It refuses to run as root.
        options |= {"user": "nobody", "extra_groups": []}
        for path in (folder, folder / "password"):
            shutil.chown(path, "nobody")

    async def run(program: str, *arguments: str) -> None:
        await output_of([programs / program, "-D", "data", *arguments], **options)

    await run("initdb", "-Upostgres", "-Ascram-sha-256", "--pwfile=password", "-EUTF8", "--no-locale")
    settings = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=on -c synchronous_commit=on"
    await run("pg_ctl", "start", "--wait", "--log=log", "-o", settings)
    bench.stack.push_async_callback(run, "pg_ctl", "stop", "--mode=immediate")
    return f"postgres://postgres:{password}@127.0.0.1:{port}"


def _programs() -> Path:
    # Debian keeps these off the PATH.
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        raise Broken("This part needs PostgreSQL's server programs. Install them, and put `initdb` on PATH.")
    return Path(initdb).resolve().parent
