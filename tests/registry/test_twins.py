"""A forbidden scope cannot be got round by registering its server under another address."""

import pytest

from gateway.models import Scope, Server, Tool
from gateway.policy.problems import PolicyError
from gateway.registry.changes import governed_change


def register(name, url, scope):
    server = Server.objects.create(name=name, url=url)
    tool = Tool.objects.create(name=f"{name}_put", server=server, remote_name="put", active=True)
    tool.scopes.add(Scope.objects.get_or_create(name=scope)[0])


def test_only_the_host_can_switch_on_a_tool_whose_name_is_forbidden_at_another_address(site):
    with governed_change("admin"):
        register("tracker", "https://tracker.example.com/mcp", "write:issue.status")
    with pytest.raises(PolicyError, match="another address"), governed_change("admin"):
        register("alias", "https://alias.example.com/mcp", "write:notes")
    with governed_change("host", from_host_file=True) as change:
        register("tenant", "https://tenant.example.com/mcp", "write:notes")
    assert change.version == 2
    with pytest.raises(PolicyError, match="another address"), governed_change("admin"):
        Server.objects.filter(name="tenant").update(url="https://alias.example.com/mcp")
