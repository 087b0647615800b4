"""Calls, hooks and votes over HTTP, and which of them were acknowledged."""

import itertools
import re
import time
from collections import Counter
from contextlib import contextmanager

import httpx2
from django.conf import settings

from gateway.audit.log import locked_log
from tests.crash.store import CLIENT
from tests.rig.caller import Answer, Caller

# Time for the gateway to read what was sent to it.
READ_SECONDS = 0.1


class Traffic:
    def __init__(self, site, people):
        cookie = settings.SESSION_COOKIE_NAME
        self._sessions = {person: {cookie: site.pages(person).cookies[cookie].value} for person in people}
        # A connection that is kept would outlive its gateway, whose port a later one may be given.
        limits = httpx2.Limits(max_keepalive_connections=0)
        self._http = site.enter_context(httpx2.Client(timeout=90, verify=False, trust_env=False, limits=limits))
        self._uses = itertools.count()
        self.gateway = None
        # Whether the database is down, or the work that was under way when it went down has yet to end.
        self.outage = False
        self.calls, self.votes, self.reports = [], [], []
        # The client's own record: the tool, its arguments, and the answer on which it ran.
        self.client_ran = []
        self.unanswered, self.unreported = [], []
        # How many requests of each phase a kill cut off.
        self.cut_off = Counter()
        # How long the last request of each phase took to be answered.
        self.seconds = {}

    def call(self, key, tool, arguments, phase="calls"):
        """None if a kill cost it its answer, or the key's run has ended."""
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        if (reply := self._post(phase, "/mcp", key, json=message)) is not None:
            if reply.status_code == 401:
                return None
            answer = Answer(reply.json()["result"])
            if (answer.verdict, answer.reason) != ("deny", "log_unavailable"):
                self.calls.append((tool, arguments, answer, phase))
                return answer
            self.cut_off[phase] += 1
        self.unanswered.append((key, tool, arguments, phase))
        return None

    def ask(self, key, tool, arguments, phase="hooks", wait=0):
        """As a client with a hook does: it runs its tool only if it is told that it may, and then reports."""
        use = {"client": CLIENT, "tool": tool, "arguments": arguments, "id": str(next(self._uses))}
        if (reply := self._post(phase, "/api/hooks/ask", key, json=use | {"wait_seconds": wait})) is None:
            return None
        answer = reply.raise_for_status().json()
        self.cut_off[phase] += answer["reason"] == "log_unavailable"
        if answer["allow"]:
            self.client_ran.append((tool, arguments, answer))
            self.report(key, use, answer["seq"], phase)
        return answer

    def report(self, key, use, seq, phase):
        if (reply := self._post(phase, "/api/hooks/report", key, json=use)) is None:
            self.unreported.append((key, use, seq, phase))
        else:
            self.reports.append((seq, reply.raise_for_status().json()))

    def call_unheard(self, key, tool, arguments, *, hang_up):
        """The log is locked until the caller has hung up, or has been told that its deadline has passed."""
        with locked_log(), self.open_call(key, tool, arguments, deadline=None if hang_up else 0.05) as connection:
            time.sleep(READ_SECONDS) if hang_up else connection.getresponse().read()

    @contextmanager
    def open_call(self, key, tool, arguments, deadline=None):
        caller = Caller(self.gateway.url, key)
        with caller.http, caller.opened(tool, arguments, deadline) as connection:
            yield connection
        time.sleep(READ_SECONDS)

    def open_ballot(self, person, approval_id, decision):
        """Read the request's page, and return the function that presses its button."""
        path, cookies = f"/approvals/{approval_id}/", self._sessions[person]
        page = self._http.get(self.gateway.url + path, headers=_cookie_header(cookies)).raise_for_status()
        form = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text))
        headers = _cookie_header(cookies | dict(page.cookies))

        def press():
            reply = self._post("approvals", path, headers=headers, data=form | {"decision": decision})
            assert reply is None or reply.status_code in (302, 409), reply.text
            if reply is not None and reply.status_code == 302:
                self.votes.append((approval_id, person.username, form["ballot"], decision == "approve"))

        return press if "ballot" in form else lambda: None

    def _post(self, phase, path, key=None, headers=None, **body):
        """None if the gateway died first, or could not reach its database."""
        if not self.gateway.alive:
            return None
        began, headers = time.monotonic(), headers or {"Authorization": f"Bearer {key}", "Accept": "application/json"}
        try:
            reply = self._http.post(self.gateway.url + path, headers=headers, **body)
        except httpx2.TransportError as error:
            if self.gateway.alive:
                raise
            self.cut_off[phase] += not isinstance(error, httpx2.ConnectError)
            return None
        if self.outage and reply.status_code == 503:
            self.cut_off[phase] += 1
            return None
        self.seconds[phase] = time.monotonic() - began
        return reply


def _cookie_header(cookies):
    return {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}
