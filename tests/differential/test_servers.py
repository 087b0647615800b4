"""Real servers, asked the same things directly and through a policy that allows everything."""

import json
import re
import subprocess
from dataclasses import replace
from functools import cache

import pytest

from gateway.models import Approval
from tests.differential.client import HANDSHAKE, STATELESS
from tests.differential.differences import Pair, unexplained
from tests.differential.isolation import UNSHARE, isolated
from tests.differential.servers import SERVERS
from tests.differential.sides import directly, through_govsite
from tests.rig.programs import output_of, program

# The first test of a server installs it.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


@pytest.fixture(scope="module")
def direct(tmp_path_factory):
    """Gives a server's folder and its direct transcript, which is made once."""
    program("unshare")
    if subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs user and network namespaces")

    @cache
    def direct(name, revision):
        server, folder = SERVERS[name], tmp_path_factory.mktemp("server") / "folder"
        transcript = directly(server, folder, revision)
        for step, answer in zip(server.steps(folder), transcript["answers"], strict=True):
            assert step.shows in json.dumps(answer, ensure_ascii=False, default=str), ascii(answer)[:1000]
        return folder, transcript

    return direct


@pytest.fixture
def both(direct, site):
    def both(name, revision, *, held=False, **changes):
        server = replace(SERVERS[name], **changes)
        folder, transcript = direct(name, revision if server.stateless else HANDSHAKE)
        through = through_govsite(server, folder, revision, site, transcript["listing"]["tools"], held=held)
        return Pair(server, server.steps(folder), revision, transcript, through, held)

    return both


@pytest.mark.parametrize("revision", [HANDSHAKE, STATELESS])
@pytest.mark.parametrize("name", SERVERS)
def test_a_server_differs_through_govsite_only_as_documented(both, name, revision):
    lines = unexplained(both(name, revision))
    assert not lines, "\n".join(lines)


@pytest.mark.parametrize(
    ("name", "revision"), [("filesystem", HANDSHAKE), ("memory", STATELESS), ("notion", HANDSHAKE)]
)
def test_a_write_that_is_held_and_approved_differs_no_more(both, name, revision):
    lines = unexplained(both(name, revision, held=True))
    assert not lines, "\n".join(lines)
    assert Approval.objects.filter(state=Approval.State.APPROVED).count() >= 2


def test_a_policy_that_changes_one_result_fails_the_comparison(both):
    pair = both("notion", HANDSHAKE, settings={"API-get-self": {"mask": {"patterns": ["世界"]}}})
    [line] = unexplained(pair)
    assert line.startswith(".answers[0].result.content[0].text: ")


def test_a_change_to_any_value_fails_the_comparison(both):
    pair = both("everything", STATELESS)
    assert unexplained(pair) == []
    unnoticed, tried = set(), set()
    for path, parent, key in _values(pair.through):
        if (kind := re.sub(r"(?<=tools\.)\d+", "N", path)) in tried:
            continue
        tried.add(kind)
        kept, parent[key] = parent[key], "changed"
        try:
            if not unexplained(pair):
                unnoticed.add(path)
        except (AssertionError, AttributeError):
            pass
        parent[key] = kept
    refused = next(index for index, step in enumerate(pair.steps) if step.invalid)
    govsites_own = (
        rf"\.greeting\.(?!instructions).*|.*\._meta\.(govsite/decision\.(?!verdict)|.*serverInfo\.version).*"
        rf"|\.answers\.{refused}\.result\..*|\.listing\.tools\.{len(pair.through['listing']['tools']) - 1}\..*"
    )
    assert len(tried) > 300
    assert {path for path in unnoticed if not re.fullmatch(govsites_own, path)} == set()


def _values(parent, path=""):
    for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
        if value and isinstance(value, dict | list):
            yield from _values(value, f"{path}.{key}")
        else:
            yield f"{path}.{key}", parent, key


def test_a_server_has_no_route_to_any_network(direct, tmp_path):
    routes = output_of(*isolated(["cat", "/proc/self/net/route"], tmp_path))
    assert routes.splitlines()[1:] == []
