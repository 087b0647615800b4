"""Calls and votes over HTTP, and which of them were acknowledged."""

import re
import time
from collections import Counter
from contextlib import contextmanager

import httpx2
from django.conf import settings

from gateway.audit.log import locked_log
from tests.rig.caller import Answer, Caller

# Time for the gateway to read what was sent to it.
READ_SECONDS = 0.1


class Traffic:
    def __init__(self, site, people):
        cookie = settings.SESSION_COOKIE_NAME
        self._sessions = {person: {cookie: site.pages(person).cookies[cookie].value} for person in people}
        self.gateway = None
        self.calls, self.votes = [], []
        self.unanswered = []
        # How many calls and votes the gateway's death cut off.
        self.cut_off = Counter()
        # How long the last call and the last vote took to be answered.
        self.seconds = {}

    def turn_to(self, gateway):
        self.gateway, self.cut_off = gateway, Counter()

    def call(self, key, tool, arguments):
        """None if the gateway died first, or the key's run has ended."""
        if not self.gateway.alive:
            return None
        caller = Caller(self.gateway.url, key)
        with caller.http, self._may_be_cut_off("calls"):
            reply = caller.post("tools/call", {"name": tool, "arguments": arguments})
            if reply.status_code == 401:
                return None
            answer = Answer(reply.json()["result"])
            self.calls.append((tool, arguments, answer))
            return answer
        self.unanswered.append((key, tool, arguments))
        return None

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
        path, cookies = f"{self.gateway.url}/approvals/{approval_id}/", self._sessions[person]
        page = httpx2.get(path, cookies=cookies, timeout=60, verify=False, trust_env=False).raise_for_status()
        form = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text))
        options = {"cookies": cookies | dict(page.cookies), "timeout": 60, "verify": False, "trust_env": False}

        def press():
            if "ballot" not in form or not self.gateway.alive:
                return
            with self._may_be_cut_off("approvals"):
                reply = httpx2.post(path, data=form | {"decision": decision}, **options)
                assert reply.status_code in (302, 409), reply.text
                if reply.status_code == 302:
                    self.votes.append((approval_id, person.username, form["ballot"], decision == "approve"))

        return press

    @contextmanager
    def _may_be_cut_off(self, phase):
        began = time.monotonic()
        try:
            yield
            self.seconds[phase] = time.monotonic() - began
        except httpx2.TransportError as error:
            if self.gateway.alive:
                raise
            self.cut_off[phase] += not isinstance(error, httpx2.ConnectError)
