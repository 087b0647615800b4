"""`govsite hook` as a process: its status, and what it loads."""

import json
import signal
import subprocess
import sys

import pytest

from tests.hook.rig import KEY, before
from tests.rig.serving import eventually

pytestmark = pytest.mark.slow
HOOK = [sys.executable, "-m", "govsite", "hook"]
EVENT = before("codex")


def run(*arguments, text=EVENT, program=HOOK, stdout=subprocess.PIPE):
    return subprocess.run([*program, *arguments], input=text, stdout=stdout, stderr=subprocess.PIPE, timeout=60)


def after(statement):
    main = "import sys; from govsite.console import main; from gateway.hook import command"
    return [sys.executable, "-c", f"{main}; {statement}; sys.exit(main())", "hook"]


def test_an_allowed_call_prints_nothing_and_a_denied_one_prints_why(gateway):
    done = run("codex", "--wait", "9")
    assert (done.returncode, done.stdout, done.stderr, gateway.requests[0].body["wait_seconds"]) == (0, b"", b"", 9)
    gateway.says({"allow": False})
    done = run("codex")
    assert (done.returncode, json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"]) == (0, "deny")


def test_it_loads_only_the_standard_library_and_itself(gateway):
    listing = "import atexit, sys; bare = set(sys.modules); atexit.register(lambda: print(*set(sys.modules) - bare))"
    done = run("codex", program=[sys.executable, "-c", f"{listing}; from govsite.console import main; main()", "hook"])
    loaded = {name for name in done.stdout.decode().split() if name.partition(".")[0] not in sys.stdlib_module_names}
    others = {name for name in loaded if not name.startswith("gateway.hook")}
    assert gateway.requests and others == {"govsite", "govsite.console", "gateway", "gateway.moved"}


@pytest.mark.parametrize(
    "arguments", [[], ["vim"], ["codex", KEY], ["codex", "--wait", "-1"], ["codex", "--skip-prompts"]]
)
def test_bad_usage_exits_2_and_quotes_nothing(gateway, arguments):
    done = run(*arguments)
    assert (done.returncode, done.stdout, gateway.requests) == (2, b"", [])
    assert b"usage: govsite hook" in done.stderr and KEY.encode() not in done.stderr


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("command.post = lambda *_: {}", b"no decision"),
        ("command.post = lambda *_: 1 / 0", b"ZeroDivisionError"),
        ("command.post = lambda *_: sys.exit(0)", b"SystemExit"),
        ("import time; command.MARGIN_SECONDS = 1; command.post = lambda *_: time.sleep(50)", b"in time"),
    ],
)
def test_a_failure_a_crash_and_a_time_out_exit_2(gateway, statement, reason):
    done = run("codex", "--wait", "0", program=after(statement))
    assert (done.returncode, done.stdout, reason in done.stderr) == (2, b"", True)


def test_a_denial_that_cannot_be_printed_exits_2(gateway):
    gateway.says({"allow": False})
    with open(__file__, "rb") as unwritable:  # noqa: PTH123
        assert run("codex", stdout=unwritable).returncode == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_during_a_hold_exits_2(gateway, number):
    gateway.answering.clear()
    with subprocess.Popen([*HOOK, "codex"], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as hook:
        hook.stdin.write(EVENT)
        hook.stdin.close()
        eventually(lambda: gateway.requests)
        hook.send_signal(number)
        assert (hook.wait(), number.name.encode() in hook.stderr.read()) == (2, True)
    gateway.answering.set()
