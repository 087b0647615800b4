"""Where a server runs, what its tools start from and what may change unseen are the host's to say."""

import pytest

from gateway.models import Server, Tool
from gateway.policy.compiled import binding_of
from gateway.policy.problems import PolicyError
from gateway.policy.written.specs import ServerSpec
from gateway.registry.catalog import record_catalog
from gateway.registry.changes import drift, governed_change
from gateway.registry.in_force import current_policy
from tests.admin.conftest import Admin
from tests.policy.examples import policy

PLACE = "/inputSchema/properties/key/default"
DEFAULTS = {"tier": 2, "scopes": ["write:store"], "labels": ["untrusted"], "unpinned": [PLACE], "active": True}


def test_a_new_tool_takes_the_defaults_and_is_switched_off(site):
    site.apply(servers={"store": site.recorder() | {"defaults": DEFAULTS}})
    found = {"name": "later", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    record_catalog("store", [found], actor="test")
    tool = current_policy().snapshot.tools["later"]
    assert (tool.active, tool.mode, tool.tier, tool.scopes) == (False, "read", 2, ("write:store",))
    assert (tool.labels, tool.unpinned, drift()) == (("untrusted",), (PLACE,), [])
    path = site.folder / "exported.yaml"
    path.write_text(site.command("policy", "export"))
    assert "  later: {server: store, mode: read, active: false}\n" in path.read_text()
    assert "No changes." in site.command("policy", "apply", path)


def test_the_admin_shows_the_hosts_keys_and_cannot_change_them(site):
    site.apply(servers={"store": site.recorder() | {"defaults": DEFAULTS, "cwd": str(site.folder)}})
    admin, before = Admin(site, site.user("ada", admin=True)), current_policy().snapshot
    assert str(site.folder) in admin.text(Server.objects.get())
    assert PLACE in admin.text(Tool.objects.get(name="put"))
    Server.objects.update(cwd="/srv", defaults={})
    Tool.objects.filter(name="put").update(unpinned=["/description"])
    admin.save(Server.objects.get(), cwd="/srv", defaults="tier: 1", separate="run", max_timeout="1h")
    admin.save(Tool.objects.get(name="put"), unpinned="/description")
    after = current_policy().snapshot
    assert after.servers["store"] == before.servers["store"].model_copy(update={"separate": "run", "max_timeout": 3600})
    assert (after.tools, drift()) == (before.tools, [])
    with pytest.raises(PolicyError, match="only on the host"), governed_change("test"):
        Tool.objects.filter(name="put").update(unpinned=["/description"])


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"cwd": "api"}, "absolute"),
        ({"cwd": "/srv", "command": [], "url": "https://a.example"}, "with a command"),
        ({"separate": "user"}, "'agent', 'person' or 'run'"),
        ({"timeout": "5m", "max_timeout": "1m"}, "shorter than timeout"),
        ({"defaults": {"unpinned": ["inputSchema"]}}, "JSON Pointer"),
    ],
)
def test_a_key_that_cannot_work_is_refused(keys, said):
    with pytest.raises(ValueError, match=said):
        ServerSpec.model_validate({"command": ["a"]} | keys)


@pytest.mark.parametrize(("timeout", "longest"), [("60s", (180, 1800)), ("1h", (3600, 3600))])
def test_no_default_limit_is_shorter_than_the_timeout(timeout, longest):
    server = ServerSpec(command=["a"], timeout=timeout)
    assert (server.longest_start, server.longest_call) == longest


def test_an_approval_is_bound_to_the_working_folder_and_to_no_other_new_key():
    def binding(**keys):
        return binding_of(policy(server={"url": "", "command": ["a"]} | keys), "issue")

    assert binding() == binding(separate="agent", start_timeout="5m", max_timeout="1h")
    assert binding() != binding(cwd="/srv/a") != binding(cwd="/srv/b")
