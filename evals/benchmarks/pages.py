"""How long each page and `govsite audit verify` take with 1,000,000 entries and 1,000 waiting approvals.

python -m evals.benchmarks.pages [FOLDER] [--entries N]

A FOLDER is kept, and a later run uses its data again. With fewer entries it runs, and cannot pass.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import django

ENTRIES, WAITING = 1_000_000, 1_000
PAGE_MS, VERIFY_SECONDS, VERIFY_MB = 200, 20, 200
REPEATS = 5
QUERIES = {
    "approvals": [
        *("show=waiting&page=40", "show=history", "show=history&page=200", "show=history&page=400"),
        *("show=history&tool=pay", "tool=x"),
    ],
    "activity:day": [
        *("agent=clerk-0", "person=colleague", "person=person-1", "person=nobody", "page=4"),
        *("day={kept}", "day={kept}&agent=clerk-0", "day={dropped}", "day={dropped}&person=colleague"),
    ],
    "activity:tool_uses": ["order=idle", "agent=clerk-0"],
    "activity:requests": ["days=365"],
    "version_whole": ["section=tools", "name=pay"],
    "home": ["page=250"],
    "runs": ["page=100", "page=200", "state=completed&agent=clerk-1"],
    "audit": [
        "before=500000",
        # Where the activity pages lead.
        "agent=clerk-0&day={today}&kind=call&verdict=ask&reason=rule,write_needs_approval",
        "person=colleague&day={today}&tool=read&kind=call&verdict=allow&reason=read",
        "person=person-1&day={kept}&kind=vote&vote=approved",
        "tool=read_7&kind=call&verdict=allow&reason=read",
        "rule=limit_write_1&kind=call&verdict=ask&reason=rule",
        "verdict=deny",
        "agent=clerk-1&tool=pay",
        "kind=policy",
        "agent=clerk-0&kind=policy",
        "q=deny",
        # In no entry, in few arguments, in nearly all arguments, and in nearly every entry.
        *("q=nowhere", "q=party+499", "q=party", "q=clerk", "q=party&before=500000", "q=rm"),
        *("q=party+499&agent=clerk-0&verdict=allow", "q=party&agent=clerk-3&kind=call", "q=party&kind=policy"),
        *("q=party&person=colleague&tool=read", "person=colleague", "person=admin&vote=rejected"),
        "tool=read&verdict=deny",
        "agent=clerk-0&tool=read&verdict=ask",
        "since=2000-01-01T00:00&until=2999-01-01T00:00",
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--entries", type=int, default=ENTRIES, metavar="N")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.folder or Path(temporary)).absolute()
        if not (folder / "built").exists() and any(folder.glob("*")):
            parser.error(f"{folder} holds something other than this benchmark's finished data. Name a new folder.")
        os.environ.pop("GOVSITE_DATABASE_URL", None)
        os.environ.update(GOVSITE_HOME=str(folder / "home"), DJANGO_SETTINGS_MODULE="govsite.settings")
        _prepare(folder, max(options.entries, WAITING * 2))
        sys.exit(0 if _measure() else 1)


def _prepare(folder: Path, entries: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _govsite("migrate", "--verbosity", "0")
    if not (folder / "built").exists():
        began = time.perf_counter()
        # In a process of its own: on Linux a child's peak memory starts from its parent's.
        steps = f"build(Path(sys.argv[1]), entries={entries}, waiting={WAITING})"
        imports = "import sys, django; django.setup(); from evals.benchmarks.large_site import Path, build"
        subprocess.run([sys.executable, "-c", f"{imports}; {steps}", folder], check=True)
        (folder / "built").touch()
        print(f"built in {time.perf_counter() - began:.0f} s")


def _measure() -> bool:
    seconds, used, megabytes = _govsite("audit", "verify")
    django.setup()
    from gateway.audit.log import read_head
    from gateway.registry.in_force import current_policy
    from gateway.runtime.approvals.votes import waiting_for

    entries, waiting = read_head().seq, waiting_for(current_policy(), "approver").count()
    timings = sorted(_timings())
    for milliseconds, processor, user, path in timings:
        print(f"{milliseconds:6.0f} ms ({processor:4.0f} ms of processor time)  {user:8}  {path}")
    slowest = timings[-1][0]
    print(f"{entries:,} entries, {waiting:,} waiting, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    print(f"verify used {used:.1f} s of processor time")
    print(f"verify (targets {VERIFY_SECONDS} s and {VERIFY_MB} MB): {seconds:.1f} s, {megabytes:.0f} MB")
    print(f"slowest of {len(timings)} pages (target {PAGE_MS} ms): {slowest:.0f} ms")
    reached = slowest < PAGE_MS and seconds < VERIFY_SECONDS and megabytes < VERIFY_MB
    return reached and entries >= ENTRIES and waiting >= WAITING


def _timings() -> Iterator[tuple[float, float, str, str]]:
    """The median of each page, through all middleware, after one request that compiles its templates."""
    from django.contrib.auth.models import User
    from django.test import Client

    paths = _paths()
    for user in User.objects.all():
        client = Client(headers={"host": "localhost"})
        client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
        for path in paths:
            first = client.get(path, follow=True)
            # A form's target, a download, or a page that is not for this role.
            if first.status_code == 405 or first.streaming or (first.status_code == 403 and not user.is_superuser):
                continue
            if first.status_code != 200:
                sys.exit(f"{path} answered {first.status_code} for {user}.")
            times = []
            for _ in range(REPEATS):
                began, before = time.perf_counter(), time.process_time()
                client.get(path, follow=True)
                times.append((time.perf_counter() - began, time.process_time() - before))
            elapsed, used = (1000 * statistics.median(column) for column in zip(*times, strict=True))
            yield elapsed, used, user.username, path


def _paths() -> list[str]:
    from evals.benchmarks.addresses import addresses
    from evals.models import EvalRun
    from gateway.audit.index.counts import DAYS_KEPT
    from gateway.models import Action, Allowance, AuditEntry, Checkpoint

    # The agent whose standing run holds half of the log.
    action = Action.objects.filter(state="waiting", agent="clerk-0").latest("seq")
    samples = {"approval_id": action.approval_id, "action_id": action.id, "run_id": action.run_id, "seq": action.seq}
    samples |= {
        "agent.name": action.agent,
        "name": action.tool,
        "number": 1,
        "allowance_id": Allowance.objects.get().id,
        "size": Checkpoint.objects.latest("size").size,
        "suffix": "csv",
        "server": "mail",
    }
    after, before = EvalRun.objects.values_list("id", flat=True)[:2]
    pages = addresses(samples | {"eval_id": after, "saved_id": action.run_id})
    # It answers only a registered client's request.
    del pages["oauth_authorize"]
    pages["evals:compare"] += f"?before={before}&after={after}"
    today = AuditEntry.objects.get(seq=action.seq).at.date()
    days = {"today": today, "kept": today - timedelta(days=100), "dropped": today - timedelta(days=DAYS_KEPT + 10)}
    queried = [f"{pages[name]}?{query.format(**days)}" for name, queries in QUERIES.items() for query in queries]
    return [*pages.values(), *queried]


def _govsite(*arguments: str) -> tuple[float, float, float]:
    """The seconds, processor seconds and peak megabytes of the real command, which must succeed."""
    began, command = time.perf_counter(), [sys.executable, "-m", "govsite", *arguments]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit(f"govsite {' '.join(arguments)} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak / 1e6


if __name__ == "__main__":
    main()
