from datetime import timedelta

from django.utils import timezone

from gateway.models import Tool
from gateway.registry.changes import governed_change
from tests.web.activity.reading import logged, said
from tests.web.plans import words

HELD = ["read:store", "read:old", "read:denied", "read:files", "read:fields", "read:tested", "read:stale"]


def test_a_scope_is_called_unused_only_if_nothing_can_have_needed_it(site, auditor):
    def reading(scope):
        return {"server": "store", "remote_name": "get", "mode": "read", "scopes": [scope]}

    tools = {"barred": reading("read:denied"), "rare": reading("read:stale")}
    tools["get"] = {"argument_scopes": {"key": "read:fields"}}
    policy = {
        "servers": {"store": site.recorder() | {"resources": {"scopes": ["read:files"]}}},
        "agents": {"reader": {"scopes": HELD}},
        "rules": [{"name": "senior", "tools": ["echo"], "when": '!("read:tested" in agent.scopes)', "then": "deny"}],
    }
    site.apply(tools=tools | {"old_name": reading("read:old")}, **policy)
    logged(tool="rare", at=timezone.now() - timedelta(days=31))
    for tool in ("old_name", "get", "store:resources/read"):
        logged(tool=tool)
    logged(tool="barred", verdict="deny", reason="invalid_arguments")
    logged("undo", agent="reader", tool="barred", verdict="allow", reason="undo")
    logged(agent="writer", tool="barred")
    site.apply(tools=tools | {"new_name": reading("read:old")}, **policy)
    with governed_change("test"):
        Tool.objects.get(name="old_name").delete()

    pages = site.pages(auditor)
    page = pages.get("/activity/scopes/")
    idle = {use.name: (bool(use.last), bool(use.doubt)) for use in page.context["agents"][0][2]}
    assert idle == {
        "read:denied": (False, False),
        "read:fields": (False, True),
        "read:tested": (False, True),
        "read:stale": (True, False),
    }
    assert "read:old Last for old_name." in words(pages.get("/agents/reader/"))

    uses = pages.get("/activity/tools/", {"order": "idle"}).context["uses"]
    assert [(use.name, use.note) for use in uses[-2:]] == [
        ("old_name", "not in the policy"),
        ("store:resources/read", "resources or prompts"),
    ]
    assert said(pages.get("/activity/tools/", {"agent": "writer"}).context["uses"])["barred"] == ["1 allowed"]
    assert said(uses)["new_name"] == []
    assert said(uses)["barred"] == ["1 allowed", "1 denied", "1 by the gateway, for a preview or an undo"]
