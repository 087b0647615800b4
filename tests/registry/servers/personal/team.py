"""People who use one agent, and connect its servers on their own pages."""

import json
import sys
from pathlib import Path

import httpx2

from gateway.models import Server
from tests.servers import recorder

PROGRAM = str(Path(recorder.__file__).with_name("accounts.py"))
READ = {"server": "git", "mode": "read", "scopes": ["read:git"]}
WRITE = {"server": "git", "scopes": ["write:git"]}
TOOLS = {
    **dict.fromkeys(("echo", "get", "spill"), READ),
    "put": WRITE | {"preview": {"tool": "echo"}, "undo": {"before": {"tool": "get"}, "tool": "put"}},
    "send": WRITE | {"mode": "contact", "contact": {"to": "to", "text": "text", "limit": 9}},
}


def token_of(name):
    return f"sample-token-of-{name}"


class Team:
    """`git` takes a pasted token. With `hosted`, there is also `notes`, which wants OAuth."""

    def __init__(self, site, hosted=None):
        self.site, self.hosted, self.record = site, hosted, site.folder / "git.record"

    def apply(self, notes=None, **git):
        shown = {"scopes": ["read:git"]}
        server = {"command": [sys.executable, "-S", PROGRAM, str(self.record)], "env": {"API_TOKEN": "<token>"}}
        policy = {
            "version": 1,
            "servers": {"git": server | {"credentials": "person", "resources": shown, "prompts": shown} | git},
            "tools": dict(TOOLS),
            "agents": {"coder": {"autonomy": "contact", "scopes": ["read:git", "write:git"], "used_by": ["staff"]}},
        }
        policy["agents"]["coder"]["calls_per_minute"] = 10_000
        if self.hosted:
            policy["servers"]["notes"] = {"url": self.hosted.url, "credentials": "person"} | (notes or {})
            if Server.objects.filter(name="notes").exists():
                policy["tools"] |= {
                    f"notes_{n}": READ | {"server": "notes", "remote_name": n} for n in ("echo", "spill")
                }
        (path := self.site.folder / "policy.yaml").write_text(json.dumps(policy))
        return self.site.command("policy", "apply", path)

    def apply_with_oauth(self):
        """An admin signs in so that the tools can be listed."""
        self.apply()
        pages, path = self.site.pages(self.site.user("admin", admin=True)), "/admin/gateway/server"
        connect = f"{path}/{Server.objects.get(name='notes').pk}/connect/"
        self.hosted.signing_in = "admin"
        answer = self._consent(pages.post(connect, pages.get(connect).context["form"].initial))
        assert "is connected" in pages.get(f"{path}/connected/", answer, follow=True).text
        self.apply()
        return pages

    def join(self, name, *groups, token=True):
        user = self.site.user(name, "staff", *groups)
        if token:
            assert "is connected" in self.paste(user, token_of(name))
        return user

    def agent(self, user, **options):
        return self.site.caller(key=self.site.key("coder", person=user), **options)

    def paste(self, user, token, server="git"):
        pages, path = self.site.pages(user), f"/connections/{server}/"
        return pages.post(path, pages.get(path).context["form"].initial | {"token": token}, follow=True).text

    def sign_in(self, user):
        pages, self.hosted.signing_in = self.site.pages(user), user.username
        answer = self._consent(pages.post("/connections/notes/", {"sign_in": ""}))
        assert "is connected" in pages.get("/connections/oauth/callback/", answer, follow=True).text

    def disconnect(self, user, server="git"):
        return self.site.pages(user).post(f"/connections/{server}/", {"disconnect": ""}, follow=True).text

    def received(self):
        return [json.loads(line) for line in self.record.read_text().splitlines()]

    def calls(self):
        """What `git` was asked to do."""
        return [each for each in self.received() if each["method"] in ("tools/call", "resources/read", "prompts/get")]

    def running(self):
        """The tokens that its live processes hold."""
        tokens = {each["pid"]: each["token"] for each in self.received()}
        return {token for pid, token in tokens.items() if Path(f"/proc/{pid}").exists()}

    def _consent(self, response):
        consent = httpx2.get(response.context["onward"], verify=False, trust_env=False).headers["location"]
        return dict(httpx2.URL(httpx2.URL(consent).params["then"]).params)
