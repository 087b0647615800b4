"""A program that runs its own tools, at `/api/hooks`."""

import httpx2


class Asker:
    CWD = "/srv/project"

    def __init__(self, site, agent=None, *, key=None, client="example"):
        self.key, self.client = key or site.key(agent), client
        self.http = site.enter_context(httpx2.Client(headers={"Authorization": f"Bearer {self.key}"}, timeout=30))
        self.url = site.serve()

    def post(self, route, body):
        return self.http.post(f"{self.url}/api/hooks/{route}", json=body)

    def ask(self, tool, arguments, **more):
        return self._told("ask", tool, arguments, more)

    def report(self, tool, arguments, **more):
        return self._told("report", tool, arguments, more)

    def _told(self, route, tool, arguments, more):
        body = {"client": self.client, "tool": tool, "arguments": arguments, "cwd": self.CWD} | more
        return self.post(route, body).raise_for_status().json()
