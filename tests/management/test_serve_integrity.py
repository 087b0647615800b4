"""What `govsite serve` checks before it listens."""

import socket

import pytest

from gateway.models import LogHead, Server
from gateway.policy.problems import PolicyError
from gateway.policy.written.specs import ServerSpec
from gateway.registry.servers.secrets import split_secrets
from tests.upstreams.stdio.test_pinned_files import pin


def serve(site):
    """On a port that is taken, so that a gateway which passes its checks exits too."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return site.run("serve", "--port", taken.getsockname()[1])


@pytest.mark.slow
def test_a_drifted_file_denies_calls_and_makes_serve_exit_4(site):
    path = site.folder / "list.csv"
    site.apply(servers={"store": site.recorder() | {"pinned_files": pin(path, b"a")}})
    reader = site.caller("reader")
    assert reader.call("echo").verdict == "allow"
    path.write_bytes(b"b")

    answer = reader.call("echo")
    assert (answer.verdict, answer.reason, len(site.received())) == ("deny", "not_sent", 1)
    done = serve(site)
    assert done.returncode == 4 and str(path) in done.stderr


@pytest.mark.slow
def test_a_head_that_does_not_verify_makes_serve_exit_4(site):
    site.apply()
    LogHead.objects.update(hash="f" * 64)
    done = serve(site)
    assert done.returncode == 4 and "does not verify" in done.stderr


@pytest.mark.parametrize("pinned", [{}, {"/srv/list.csv": "b" * 64}])
def test_only_the_host_changes_pinned_files(pinned):
    url = "https://bank.example/mcp"
    server = Server(name="bank", url=url, pinned_files={"/srv/list.csv": "a" * 64})
    with pytest.raises(PolicyError, match="only on the host"):
        split_secrets(ServerSpec(url=url, pinned_files=pinned), previous=server, from_host=False)
