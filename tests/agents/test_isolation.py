"""The agents call home by default, so they must never run outside their sandbox."""

import json
import socket
import sys

import psutil
import pytest

from tests.agents import isolation
from tests.agents.models import responses
from tests.agents.models.scripted import scripted
from tests.rig.serving import eventually

pytestmark = [pytest.mark.agents, pytest.mark.slow]


def python(sandbox, code, ports=None):
    with sandbox.start([sys.executable, "-IS", "-c", code], env={}, ports=ports or {}) as program:
        return program.finish()


def test_a_program_reaches_only_the_servers_that_it_is_given(sandbox):
    with scripted(responses, []) as given, socket.create_server(("127.0.0.1", 0)) as other:
        ports = [given.server_port, other.getsockname()[1]]
        code = f"import socket; print([socket.socket().connect_ex(('127.0.0.1', port)) == 0 for port in {ports}])"
        assert python(sandbox, code, {given.server_port: given.url}) == "[True, False]\n"


def test_a_program_has_no_route_and_none_of_the_tests_environment(sandbox):
    code = "import json, os; print(json.dumps([dict(os.environ), open('/proc/net/route').readlines()[1:]]))"
    env, routes = json.loads(python(sandbox, code))
    assert (env.keys(), env["HOME"], routes) == ({"HOME", "TMPDIR", "PATH", "LANG"}, str(sandbox.home), [])


def test_what_a_program_leaves_running_ends_with_it(sandbox):
    with sandbox.start(["/bin/sh", "-c", "setsid sleep 300 & echo started; wait"], env={}, ports={}) as program:
        eventually(lambda: program.output)
        started = psutil.Process(program.process.pid).children(recursive=True)
    assert len(started) == 3
    eventually(lambda: not psutil.wait_procs(started, 0)[1])


@pytest.mark.parametrize(
    "unshare",
    [["no-such-program"], ["false"], [word for word in isolation.UNSHARE if word != "--net"]],
    ids=["missing", "refusing", "sharing the network"],
)
def test_without_a_network_namespace_nothing_runs(sandbox, monkeypatch, unshare):
    monkeypatch.setattr(isolation, "UNSHARE", unshare)
    with pytest.raises(AssertionError, match=r"needs Linux|nothing was run"):
        python(sandbox, "open('ran', 'w')")
    assert not (sandbox.project / "ran").exists()
