"""Connects a server through the admin's own pages."""

import json

import httpx2

from gateway.models import Server
from tests.servers.hosted import TOOLS


class Desk:
    """An admin, and an installation's server `notes`, which wants OAuth."""

    def __init__(self, site, hosted):
        self.site, self.hosted = site, hosted
        self.admin = site.user("ada", "approvers", admin=True)
        self.pages = site.pages(self.admin)

    @property
    def path(self):
        return f"/admin/gateway/server/{Server.objects.get().pk}"

    def apply(self, tools=TOOLS, **server):
        modes = {name: "write" if name == "put" else "read" for name in tools}
        policy = {
            "version": 1,
            "servers": {"notes": {"url": self.hosted.url} | server},
            "tools": {name: {"server": "notes", "mode": m, "scopes": [f"{m}:notes"]} for name, m in modes.items()},
            "agents": {"writer": {"autonomy": "propose", "scopes": ["read:notes", "write:notes"]}},
        }
        (path := self.site.folder / "policy.yaml").write_text(json.dumps(policy))
        self.site.command("policy", "apply", path)

    def submit(self, **typed):
        form = self.pages.get(f"{self.path}/connect/").context["form"]
        return self.pages.post(f"{self.path}/connect/", form.initial | typed)

    def sign_in(self, **typed):
        """The query with which the provider sends the browser back."""
        consent = httpx2.get(self.submit(**typed).context["onward"], verify=False, trust_env=False).headers["location"]
        return dict(httpx2.URL(httpx2.URL(consent).params["then"]).params)

    def come_back(self, query, pages=None):
        return (pages or self.pages).get("/admin/gateway/server/connected/", query, follow=True).text

    def connect(self, **typed):
        assert "Server notes is connected." in self.come_back(self.sign_in(**typed))

    def agent(self):
        self.connect()
        self.apply()
        caller = self.site.caller("writer")
        assert caller.call("echo", n=0).text == '{"n": 0}'
        return caller

    def page(self):
        return self.pages.get(f"{self.path}/change/").text

    def history(self):
        return [(entry["state"], entry.get("actor")) for entry in self.site.entries(kind="server") if "state" in entry]
